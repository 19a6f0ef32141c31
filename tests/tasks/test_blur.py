import io

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import detail, read_clip, scene, walk, write_clip
from edgesight.tasks.anonymize.stills import WarySearch
from PIL import Image, PngImagePlugin
from support import ROOT, ZOO

HEAD = np.s_[45:310, 150:400]  # of the photo: hair, ears and chin


@pytest.mark.parametrize("model", ["nano", *ZOO])
def test_the_whole_head_is_hidden(model, load, photo):
    hidden = es.anonymize(photo, load(model))
    assert detail(hidden[HEAD]) < 0.25 * detail(photo[HEAD])
    assert len(load("yunet-n").detect(hidden)) == 0


def test_only_a_few_means_of_a_head_survive(photo, detector):
    faces, shuffled = detector.detect(photo), photo.copy()
    shuffled[150:170, 220:240] = photo[150:170, 220:240][::-1, ::-1]
    a, b = (es.blur_faces(image, faces).astype(int) for image in (photo, shuffled))
    assert np.abs(a - b).max() <= 2
    np.testing.assert_array_equal(a[:, 500:], photo[:, 500:])


def test_the_threshold_follows_the_model_unless_it_is_given(load):
    for detector in map(load, ["nano", "yunet-s", "yufacedetectnet"]):
        lowered = detector.for_blurring().score_threshold
        assert detector.evaluation_thresholds[0] < lowered < 0.7 * detector.score_threshold
    assert load().replace(score_threshold=0.8).for_blurring().score_threshold == 0.8
    for options in ({"size": "published"}, {"max_pixels": 10_000}, {"min_face": 50}):
        sized = load().replace(**options)
        assert sized.for_blurring().plan(900, 700) == sized.plan(900, 700)


def test_a_large_box_needs_more_confidence_than_a_small_one_but_less_than_usual(detector):
    boxes = np.float32([[0, 0, 9, 9], [0, 0, 400, 400], [0, 0, 480, 480]])
    faces = es.Detections(boxes, np.float32([0.3, 0.3, 0.45]), None, np.arange(3))
    assert WarySearch(detector).sift(faces, np.empty((480, 640))).class_id.tolist() == [0, 2]


def test_a_small_face_in_a_large_photo_is_hidden(photo):
    image = scene(photo, (3000, 2000), size=(4000, 3000), side=40)
    face = np.s_[2010:2032, 3012:3028]
    assert detail(es.anonymize(image)[face]) < 0.2 * detail(image[face])


def test_most_labelled_faces_are_covered_by_default(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from blur_coverage import measure

    result = measure(WarySearch(None), data / "wider", every=9)
    assert result["easy"] > 0.85 and result["area"] < 0.4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".gif"])
def test_nothing_but_the_blurred_pixels_is_saved(suffix, run, photo, tmp_path):
    picture, exif, text = Image.fromarray(photo[..., ::-1]), Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E], exif[0x8825] = "SECRET", {1: "N", 2: (52.0, 31.0, 0.0)}
    text.add_text("Author", "SECRET")
    picture.resize((160, 120)).save(thumbnail := io.BytesIO(), "JPEG")
    options = {"exif": exif.tobytes(), "comment": b"SECRET", "xmp": b"SECRET", "pnginfo": text}
    options |= {"save_all": True, "append_images": [picture.rotate(5)]}
    (tmp_path / "in").mkdir()
    source = tmp_path / f"in/a{suffix}"
    picture.save(source, "MPO" if suffix == ".jpg" else None, **options)
    source.write_bytes(source.read_bytes() + thumbnail.getvalue())
    assert b"SECRET" in source.read_bytes()

    assert run("detect", "in", "--blur", "-o", "out").exit_code == 0
    es.anonymize(source).save(f"out/b{suffix}")
    for path in (tmp_path / "out").iterdir():
        content = path.read_bytes()
        assert b"SECRET" not in content and b"Exif" not in content
        assert content.count(b"\xff\xd8\xff\xe0") == (suffix == ".jpg")
        with Image.open(path) as saved:
            assert getattr(saved, "n_frames", 1) == 1 and 0x8825 not in saved.getexif()
            assert len(es.Detector().detect(saved)) == 0


@pytest.mark.parametrize("missed", [range(8), range(6, 14), range(12, 20), range(1, 20, 2)])
def test_frames_where_a_moving_face_is_missed_are_bridged(missed, photo, tmp_path, monkeypatch):
    calls, detect = iter(range(20)), es.Detector.detect

    def unreliable(*arguments):
        faces = detect(*arguments)
        return faces[:0] if next(calls) in missed else faces

    monkeypatch.setattr(es.Detector, "detect", unreliable)
    path = write_clip(tmp_path / "a.avi", walk(photo))
    frames = list(es.stream(path, blur=True))
    assert [frame.index for frame in frames if not frame.faces] == list(missed)
    for i, (frame, original) in enumerate(zip(frames, read_clip(path), strict=True)):
        face = np.s_[52:108, 36 + 8 * i : 80 + 8 * i]
        assert detail(frame.image[face]) < 0.1 * detail(original[face]), i


def test_the_cover_ends_a_second_after_the_face(photo, tmp_path):
    stripes = np.zeros((160, 320, 3), np.uint8)
    stripes[:, ::8] = 255
    path = write_clip(tmp_path / "a.avi", walk(photo, 3) + [stripes] * 15)
    *_, last = es.stream(path, blur=True)
    np.testing.assert_array_equal(last.image, read_clip(path)[-1])


@pytest.mark.parametrize("name", ["classroom.gif", "face-demographics-walking.gif"])
def test_no_face_is_left_in_any_frame_of_a_video(name, run, data, detector):
    # Not a GIF, whose bands of colour would count as detail.
    assert run("detect", data / "videos" / name, "--blur", "-o", "out.avi").exit_code == 0
    frames, originals = read_clip("out.avi"), read_clip(data / "videos" / name)
    assert len(frames) > 30
    for frame, original in zip(frames, originals, strict=True):
        for x1, y1, x2, y2 in detector.detect(original).xyxy.astype(int):
            assert detail(frame[y1:y2, x1:x2]) < 0.5 * detail(original[y1:y2, x1:x2])


def test_options_that_would_defeat_it_are_refused(run, photo, tmp_path):
    cv2.imwrite("a.jpg", photo)
    write_clip("a.avi", walk(photo, 2))
    for arguments in (
        ["a.jpg"],
        ["a.jpg", "-o", "out", "--crops", "faces"],
        ["a.avi", "-o", "out", "--scan-every", "1"],
    ):
        assert run("detect", *arguments, "--blur").exit_code == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.avi", "a.jpg"]
