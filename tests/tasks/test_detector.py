import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import edgesight as es
import numpy as np
import pytest
from support import assert_identical


@pytest.fixture(scope="module")
def crowd(photo):
    """Twelve faces, of different brightness."""
    small = np.ascontiguousarray(photo[::2, ::2])
    rows = np.linspace(0.5, 1, 12).reshape(3, 4)
    return np.vstack([np.hstack([(small * x).astype(np.uint8) for x in row]) for row in rows])


def test_detections_are_parallel_arrays_best_first(nano, crowd):
    faces = nano.detect(crowd)
    count = len(faces)
    assert count > 3 and (np.diff(faces.confidence) <= 0).all()
    assert (faces.xyxy.shape, faces.landmarks.shape) == ((count, 4), (count, 5, 2))
    assert faces.xyxy.dtype == faces.confidence.dtype == np.float32
    assert [face.confidence for face in faces] == faces.confidence.tolist()
    assert_identical(faces[np.arange(count) < 2], faces[:2])
    assert_identical(faces[-1], faces[[count - 1]])


def test_no_faces_is_length_zero(load):
    blank = np.zeros((64, 64, 3), np.uint8)
    faces = load().detect(blank)
    assert (faces.xyxy.shape, faces.landmarks.shape, list(faces)) == ((0, 4), (0, 5, 2), [])


def test_a_model_without_landmarks_gives_none(load, photo):
    assert load("faceboxes").detect(photo).landmarks is None


def test_results_outlive_the_next_frame(nano, photo, crowd):
    faces = nano.detect(photo)
    before = faces.xyxy.copy()
    nano.detect(crowd)
    np.testing.assert_array_equal(faces.xyxy, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "tvm"}, "backend must be one of"),
        ({"precision": "fp16"}, "precision must be one of"),
        ({"threads": 0}, "threads"),
        ({"size": "640x480"}, "size must be"),
        ({"size": (0, 10)}, "at least 1x1"),
        ({"min_face": 0}, "min_face"),
        ({"min_face": 30, "size": "published"}, "min_face"),
        ({"score_threshold": 50}, "score_threshold"),
        ({"nms_threshold": float("nan")}, "nms_threshold"),
        ({"backend": "onnxruntime", "precision": "int8"}, "int8 needs the native"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(es.ArgumentError, match=message):
        es.Detector(**options)


@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
def test_batches_and_threads_give_the_results_of_a_serial_run(backend, load, crowd):
    images = [crowd[: 400 + 7 * i, : 700 + 13 * i] for i in range(16)]
    serial = [load(backend=backend).detect(image) for image in images]
    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(es.Detector(backend=backend).detect, images))
    batch = es.Detector(backend=backend, threads=3).detect_batch(iter(images))
    for expected, *others in zip(serial, shared, batch, strict=True):
        for other in others:
            np.testing.assert_allclose(
                other.xyxy, expected.xyxy, atol=0 if backend == "native" else 1e-2
            )


def test_one_image_is_not_taken_for_a_batch(nano, photo):
    for image in (photo, "photo.jpg"):
        with pytest.raises(es.ImageError, match="use detect"):
            nano.detect_batch(image)
    assert [len(faces) for faces in nano.detect_batch(np.stack([photo] * 2))] == [1, 1]


def test_a_detector_pickles_with_its_settings(nano, crowd):
    sized = nano.replace(min_face=30)
    assert_identical(pickle.loads(pickle.dumps(sized)).detect(crowd), sized.detect(crowd))


def test_other_threads_run_during_detection(load):
    """With switching all but off, this thread gets its turn only if the GIL is released."""
    detector, events = load(size="published"), []
    frame = np.zeros((4000, 4000, 3), np.uint8)
    worker = threading.Thread(target=lambda: events.append(len(detector.detect(frame))))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        time.sleep(0.001)
        events.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["main", 0]


def test_profile_accounts_for_the_network(load, photo):
    profile = load("yunet-n", size="published").profile(photo, runs=2)
    assert sum(layer.multiply_adds for layer in profile.layers) == pytest.approx(407e6, rel=0.01)
    assert all(layer.milliseconds > 0 for layer in profile.layers)
    assert "conv 3x3/2 3>16" in str(profile)
    foreign = load(backend="onnxruntime").profile(photo, runs=2)
    assert foreign.layers == [] and foreign.network_ms > 0 < foreign.preparation_ms
