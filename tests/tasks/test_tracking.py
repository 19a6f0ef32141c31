import edgesight as es
import numpy as np
import pytest
from clips import read_clip, scene, write_clip
from edgesight.core.geometry import box_overlaps


def faces_at(centres, side=40):
    centres = np.array(centres, np.float32).reshape(-1, 2)
    count, boxes = len(centres), np.hstack([centres - side / 2, centres + side / 2])
    return es.Detections(boxes, np.ones(count, np.float32), None, np.zeros(count, np.int32))


@pytest.mark.parametrize("scan_every", [0, 0.4])
@pytest.mark.parametrize("blacked_out", [False, True])
@pytest.mark.parametrize(
    ("name", "people"), [("face-demographics-walking.gif", 2), ("classroom.gif", 4)]
)
def test_each_person_has_one_id(name, people, blacked_out, scan_every, data, detector, tmp_path):
    path = data / "videos" / name
    if blacked_out:
        frames = [frame * np.uint8(i % 5 != 4) for i, frame in enumerate(read_clip(path))]
        path = write_clip(tmp_path / "gaps.avi", frames, fps=12, codec="HFYU")
    left_to_right = {
        tuple(frame.faces.track_id[np.argsort(frame.faces.xyxy[:, 0])])
        for frame in es.stream(path, detector, scan_every=scan_every)
        if frame.image.any()
    }
    (ids,) = left_to_right
    assert sorted(ids) == list(range(1, people + 1))


def test_faces_that_cross_keep_their_ids_though_one_is_hidden():
    tracker = es.Tracker()
    for step in range(40):
        centres = [(100 + 8 * step, 100), (420 - 8 * step, 104)][: 1 if 16 < step < 24 else 2]
        ids = tracker.follow(faces_at(centres), step / 30).track_id
        assert ids.tolist() == [1, 2][: len(centres)]


def test_a_crowd_keeps_its_ids_in_any_order():
    random, tracker = np.random.default_rng(0), es.Tracker()
    places = np.mgrid[0:2000:50, 0:1000:50].reshape(2, -1).T
    tracker.follow(faces_at(places), 0)
    for step in range(1, 8):
        seen = random.permutation(len(places))[:700]
        centres = places[seen] + 4 * step + random.uniform(-3, 3, (700, 2))
        np.testing.assert_array_equal(
            tracker.follow(faces_at(centres), step / 30).track_id, seen + 1
        )


@pytest.mark.parametrize(
    ("fps", "missed", "same"), [(30, 25, True), (30, 35, False), (0.5, 1, True), (0.5, 2, False)]
)
def test_an_id_lasts_through_brief_misses_alone(fps, missed, same):
    tracker = es.Tracker()
    for step in range(missed + 2):
        faces = tracker.follow(faces_at([] if 0 < step <= missed else [(50, 50)]), step / fps)
    assert [face.track_id for face in faces[:1]] == [1 if same else 2]


def test_a_face_elsewhere_or_of_another_size_is_someone_else():
    tracker = es.Tracker()
    shown = faces_at([(50, 50)]), faces_at([(200, 50)]), faces_at([(200, 50)], side=120)
    assert [tracker.follow(x, i / 30).track_id[0] for i, x in enumerate(shown)] == [1, 2, 3]


@pytest.mark.parametrize("model", ["nano", "yunet-s", "ulfg-rfb-640"])
def test_searching_near_faces_finds_those_and_no_others(model, load, photo):
    image = scene(photo, (0, 0), (72, 0), (500, 330), (250, 200), size=(600, 430))
    everyone = load(model).detect(image)
    known = everyone[np.abs(everyone.xyxy[:, 0] - 270) > 50]
    near = load(model).detect_near(image, known.xyxy + 6)
    assert (len(everyone), len(near)) == (4, 3)
    assert box_overlaps(known.xyxy, near.xyxy).max(1).min() > 0.7
    nowhere = [[-90, -90, -50, -50], [np.nan, 0, 9, 9], [5, 5, 5, 5], [0, 0, np.inf, 9]]
    assert len(load(model).detect_near(image, nowhere)) == 0
    assert len(load(model).detect_near(image, np.repeat(known.xyxy, 50, 0))) == 4


@pytest.mark.parametrize("arrival", [1, 7, 13])
def test_tracking_mode_scans_seldom_yet_finds_a_new_face_soon(arrival, photo, monkeypatch):
    scans, detect = [], es.Detector.detect
    monkeypatch.setattr(es.Detector, "detect", lambda *x: scans.append(1) or detect(*x))
    tracker, counts = es.Tracker(es.Detector(), scan_every=0.4), []
    for i in range(30):
        places = [(10 + 3 * i, 20), (380, 200)][: 1 + (i >= arrival)]
        faces = tracker.detect(scene(photo, *places, size=(480, 320)), i / 30)
        assert sorted(faces.track_id) in ([1], [1, 2])
        counts.append(len(faces))
    assert counts == sorted(counts) and counts.index(2) - arrival < 15 and len(scans) == 3


def test_tracking_mode_finds_a_face_that_jumps(nano, photo):
    tracker = es.Tracker(nano, scan_every=10)
    frames = [scene(photo, (x, 20), size=(640, 320)) for x in (10, 12, 400, 402)]
    assert [len(tracker.detect(frame)) for frame in frames] == [1] * 4
