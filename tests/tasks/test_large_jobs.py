import importlib.util
import io
import itertools
import json
import os
import pickle
import sys

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import portrait
from edgesight.cli.detect.jobs import Jobs
from edgesight.core.geometry import box_overlaps
from edgesight.media import images
from PIL import Image
from support import ROOT, call, need


@pytest.fixture
def archive(tmp_path, photo):
    for number in range(6):
        (tmp_path / f"archive/{number % 2}").mkdir(parents=True, exist_ok=True)
        name = f"archive/{number % 2}/{number}.jpg"
        cv2.imwrite(str(tmp_path / name), portrait(photo, 80 + 10 * number))
    (tmp_path / "archive/1/broken.jpg").write_text("hello")
    return tmp_path / "archive"


@pytest.mark.parametrize("threads", [1, 3])
def test_a_folder_comes_in_order_and_a_bad_file_stops_nothing(threads, archive):
    *good, (bad, error) = es.detect_files(archive, threads=threads)
    assert [path.stem for path, _ in good] == list("024135")
    for path, faces in good:
        np.testing.assert_array_equal(faces.xyxy, es.Detector().detect(cv2.imread(str(path))).xyxy)
    assert isinstance(error, es.ImageError) and str(bad) in str(error)


def test_paths_are_taken_only_as_results_are(archive):
    taken = itertools.count()
    endless = (archive / "0/0.jpg" for _ in taken)
    assert len(list(itertools.islice(es.detect_files(endless, threads=2), 5))) == 5
    assert next(taken) < 20


def test_the_command_keeps_no_list_of_its_jobs(tmp_path):
    for number in range(500):
        (tmp_path / f"{number}.jpg").touch()
    jobs = Jobs([str(tmp_path)], str(tmp_path.with_name("out")), None, False)
    assert jobs.count == 500 and len(pickle.dumps(jobs)) < 12 * jobs.count


@pytest.fixture(scope="module")
def large_jpeg(photo):
    """3203x2401 once it is upright."""
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    picture = Image.fromarray(np.rot90(cv2.resize(photo, (3203, 2401))[..., ::-1]))
    picture.save(file, "JPEG", exif=exif)
    return file.getvalue(), images.read_samples(file.getvalue())


@pytest.mark.parametrize(
    ("options", "shrink"),
    [
        ({"min_face": 36}, 1),
        ({"min_face": 45}, 2),
        ({"min_face": 100}, 4),
        ({"min_face": 100, "scales": (0.5, 2)}, 2),
        ({"size": (320, 240), "flip": True}, 8),
    ],
)
def test_a_jpeg_is_decoded_no_larger_than_the_finest_pass_needs(
    options, shrink, large_jpeg, detector, monkeypatch
):
    (encoded, whole), sized, shapes = large_jpeg, detector.replace(**options), []
    monkeypatch.setattr(
        images, "_samples", lambda x, f=images._samples: shapes.append(x.size) or f(x)
    )
    found, expected = sized.detect(encoded), sized.detect(whole, "rgb")
    assert shapes == [(-(-2401 // shrink), -(-3203 // shrink))]
    assert box_overlaps(found.xyxy[:1], expected.xyxy[:1]) > 0.9
    np.testing.assert_allclose(found.landmarks[0], expected.landmarks[0], atol=50)  # of 750


def test_a_reduced_jpeg_may_be_turned_and_mirrored(large_jpeg, nano):
    (encoded, whole), sized = large_jpeg, nano.replace(min_face=200)
    Image.fromarray(np.rot90(whole[..., :3])).save(file := io.BytesIO(), "JPEG")
    found = sized.detect(file.getvalue(), rotation=90, mirror=True)
    assert box_overlaps(found.xyxy, sized.detect(encoded, mirror=True).xyxy) > 0.9


def test_the_dask_example_gives_the_results_of_a_serial_run(archive):
    need(importlib.util.find_spec("distributed"), "needs dask[distributed]")
    printed = call(sys.executable, ROOT / "examples/dask_archive.py", archive, timeout=120)
    *lines, failed = map(json.loads, printed.splitlines())
    serial = itertools.islice(es.detect_files(archive.resolve()), 6)
    assert lines == [{"source": os.fspath(path), "boxes": x.xyxy.tolist()} for path, x in serial]
    assert "not an image" in failed["error"]
