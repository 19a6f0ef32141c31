import io
import sys

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import detail, portrait, read_clip, scene, walk, write_clip
from edgesight.core.geometry import box_overlaps
from edgesight.tasks.anonymize.sensitive import SensitiveDetector
from PIL import Image, PngImagePlugin
from support import PHOTO_FACE, ZOO, run_python

HEAD = np.s_[45:310, 150:400]  # of the photo: hair, ears and chin


@pytest.mark.parametrize("model", ["nano", *ZOO])
def test_the_whole_head_is_hidden(model, load, photo):
    hidden = es.anonymize(photo, load(model))
    assert detail(hidden[HEAD]) < 0.25 * detail(photo[HEAD])
    assert box_overlaps(load().detect(hidden).xyxy, PHOTO_FACE[None]).max(initial=0) < 0.3


def dithered(rgb):
    return np.asarray(Image.fromarray(rgb).convert("1").convert("RGB"))


def beside_a_window(rgb):
    dark = rgb // 20
    dark[:, 480:] = 230
    return dark


SPOILT = {
    "dark": lambda x: x // 16,
    "darker": lambda x: x // 40,
    "dark beside a window": beside_a_window,
    "washed out": lambda x: x // 16 + 235,
    "dithered": dithered,
    "twelve bits": lambda x: x * np.uint16(16),
}


def restored(image):
    """The head, as someone who wants to see it would make it."""
    smooth = cv2.GaussianBlur(image[HEAD].astype(np.float32), (0, 0), 1.5)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def likeness(image, original):
    """The correlation of the fine structure of the two faces."""
    faces = (restored(x)[70:230, 55:185].mean(2) for x in (image, original))
    return np.corrcoef([(x - cv2.GaussianBlur(x, (0, 0), 6)).ravel() for x in faces])[0, 1]


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_a_face_that_could_be_brought_out_is_hidden(spoil, photo, run):
    cv2.imwrite("a.png", image := spoil(photo))
    assert run("detect", "a.png", "--blur", "-o", "b.png").exit_code == 0
    assert likeness(image, photo) > 0.6
    for hidden in (es.anonymize(image), cv2.imread("b.png")):
        assert likeness(hidden, photo) < 0.25


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kind", ["dark", "dithered"])
def test_so_it_is_in_video(kind, threads, photo, tmp_path):
    path = write_clip(tmp_path / "a.avi", [SPOILT[kind](photo)] * 2, codec="HFYU")
    frames = list(es.stream(path, es.Detector(threads=threads), blur=True))
    assert len(frames) == 2 and all(likeness(frame.image, photo) < 0.25 for frame in frames)


@pytest.mark.parametrize("level", [0, 1, 128, 255])
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (90, 90)])
def test_a_blank_picture_stays_as_it_is(level, size):
    assert (es.anonymize(np.full((*size, 3), level, np.uint8)) == level).all()


def test_only_a_few_means_of_a_head_survive(photo, nano):
    faces, shuffled = nano.detect(photo), photo.copy()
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
    assert SensitiveDetector(detector).sift(faces, np.empty((480, 640))).class_id.tolist() == [0, 2]


def test_a_small_face_in_a_large_photo_is_hidden(photo):
    image = scene(photo, (3000, 2000), size=(4000, 3000), side=40)
    face = np.s_[2010:2032, 3012:3028]
    assert detail(es.anonymize(image)[face]) < 0.2 * detail(image[face])


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_a_photo_too_large_for_one_pass_is_blurred_in_bounded_memory(photo, tmp_path):
    code = """
import sys
from edgesight.cli import main
main(["detect", sys.argv[1], "--blur", "-o", sys.argv[2], "--threads", "1"], standalone_mode=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    image = np.full((7200, 9000), 110, np.uint8)
    image[7000:7060, 8800:8860] = portrait(photo, 60)[..., 1]
    cv2.imwrite(str(tmp_path / "a.jpg"), image)
    peak = 1024 * int(run_python(code, tmp_path / "a.jpg", tmp_path / "b.jpg").split()[-1])
    face = np.s_[7015:7048, 8818:8842]
    hidden = cv2.imread(str(tmp_path / "b.jpg"), cv2.IMREAD_GRAYSCALE)[face]
    assert detail(np.dstack([hidden] * 3)) < 0.3 * detail(np.dstack([image[face]] * 3))
    assert peak < 8 * image.size + 200e6


def test_most_labelled_faces_are_covered_by_default(data):
    from benchmarks.accuracy.blur_coverage import measure

    result = measure(SensitiveDetector(None), data / "wider", every=9)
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
