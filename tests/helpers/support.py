import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from edgesight.core.geometry import box_overlaps

ROOT = Path(__file__).parents[2]
PHOTO_FACE = np.array([195.0, 105.0, 345.0, 290.0])
ZOO = [
    "yunet-n",
    "yunet-s",
    "yufacedetectnet",
    "ulfg-slim-320",
    "ulfg-rfb-320",
    "ulfg-rfb-640",
    "ulfg-masked-640",
    "faceboxes",
    "retinaface-mnet",
]


def need(condition, reason):
    """Skips, except where everything is meant to be there."""
    if not condition:
        (pytest.fail if os.environ.get("EDGESIGHT_TEST_EVERYTHING") else pytest.skip)(reason)


def shared_folder(variable):
    folder = os.environ.get(variable)
    need(folder and Path(folder).is_dir(), f"{variable} does not name a folder")
    return Path(folder)


def assert_one_face(faces, box, overlap=0.7):
    assert len(faces) == 1, faces
    assert box_overlaps(faces.xyxy, np.array([box]))[0, 0] > overlap, faces


def assert_identical(a, b):
    assert len(a) > 0
    for name, column in vars(a).items():
        np.testing.assert_array_equal(column, getattr(b, name))


def assert_same_rows(found, expected, tolerance):
    """Near-equal scores may change places, so rows are paired by distance."""
    assert len(found) == len(expected) > 0
    distances = np.abs(found[:, None] - expected[None]).max(2)
    assert distances.min(0).max() < tolerance
    assert distances.min(1).max() < tolerance


def as_rows(faces):
    """Box, 100 x confidence and landmarks, side by side."""
    points = [] if faces.landmarks is None else [faces.landmarks.reshape(len(faces), -1)]
    return np.hstack([faces.xyxy, 100 * faces.confidence[:, None], *points])


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def run_python(code, *arguments, **options):
    return call(sys.executable, "-c", code, *arguments, timeout=120, **options)
