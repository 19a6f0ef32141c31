"""Has a teacher model label photos, once: its answers are kept beside the run."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edgesight.core.errors import ImageError
from edgesight.core.files import replacing
from edgesight.tasks.detector import Detector
from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.detector.photos import read_photo

# A teacher's faces count from the first confidence, and are ignored down to the second.
SURE, DOUBTFUL = 0.6, 0.35
# Smaller faces have no landmarks to speak of.
LANDMARK_MIN_SIZE = 16
# A detection as one row.
XYXY, CONFIDENCE, LANDMARKS = slice(0, 4), 4, slice(5, 15)


def teach(teacher: str, paths: Sequence[Path], cache: Path) -> dict[Path, tuple[Faces, float]]:
    """For each readable photo: its model-labelled faces, and the scale that it was read at."""
    stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime) for path in paths]
    answers = cache / f"{hashlib.sha256(repr((teacher, stamps)).encode()).hexdigest()[:16]}.npz"
    if not answers.exists():
        rows, scales = detect_all(teacher, paths)
        with replacing(answers) as temporary:
            np.savez(temporary, rows=np.vstack(rows), counts=list(map(len, rows)), scales=scales)
    with np.load(answers) as saved:
        rows = np.split(saved["rows"], saved["counts"].cumsum()[:-1])
        return {
            path: (model_labelled(found), float(scale))
            for path, found, scale in zip(paths, rows, saved["scales"], strict=True)
            if scale
        }


def detect_all(teacher: str, paths: Sequence[Path]) -> tuple[list[Floats], list[float]]:
    """Each photo's detections and scale. The scale of an unreadable photo is 0."""
    detector = Detector(teacher, score_threshold=DOUBTFUL)
    rows: list[Floats] = []
    scales = []
    for path in tqdm(paths, f"labelling with {detector.name}", unit="photo", mininterval=2):
        try:
            rgb, scale = read_photo(path)
        except ImageError as error:
            tqdm.write(f"skipped {error}", sys.stderr)
            rows.append(np.empty((0, LANDMARKS.stop), np.float32))
            scales.append(0.0)
            continue
        faces = detector.detect(rgb, pixel_format="rgb")
        found = np.full((len(faces), LANDMARKS.stop), np.nan, np.float32)
        found[:, XYXY], found[:, CONFIDENCE] = faces.xyxy, faces.confidence
        if faces.landmarks is not None:
            found[:, LANDMARKS] = faces.landmarks.reshape(-1, 10)
        rows.append(found)
        scales.append(scale)
    return rows, scales


def model_labelled(rows: Floats) -> Faces:
    landmarks = rows[:, LANDMARKS].reshape(-1, 5, 2).copy()
    faces = Faces(rows[:, XYXY], landmarks, rows[:, CONFIDENCE] < SURE, np.ones(len(rows), bool))
    landmarks[faces.ignored | (faces.sizes < LANDMARK_MIN_SIZE)] = np.nan
    return faces
