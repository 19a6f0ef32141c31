"""Drawing, cropping and aligning."""

import shutil
import subprocess
import sys

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import walk, write_clip
from PIL import Image
from support import need, run_python

ARCFACE = np.array(
    [[38.2946, 73.5318, 56.0252, 41.5493, 70.7299], [51.6963, 51.5014, 71.7366, 92.3655, 92.2041]]
).T.copy()


@pytest.fixture(scope="module")
def faces(nano, photo):
    return nano.detect(photo)


@pytest.mark.parametrize("edit", ["draw_faces", "blur_faces", "crop_faces", "align_faces"])
def test_every_kind_of_image_gives_the_same_picture(edit, photo, faces):
    def result(image, **options):
        edited = getattr(es, edit)(image, faces, **options)
        return edited[0] if isinstance(edited, list) else edited

    expected, rgb = result(photo), photo[..., ::-1]
    np.testing.assert_array_equal(result(rgb, pixel_format="rgb")[..., ::-1], expected)
    np.testing.assert_array_equal(result(cv2.cvtColor(photo, cv2.COLOR_BGR2BGRA)), expected)
    np.testing.assert_array_equal(result(photo * np.uint16(257)), expected)
    for image in (Image.fromarray(rgb), cv2.imencode(".png", photo)[1].tobytes()):
        picture = result(image)
        assert isinstance(picture, Image.Image)
        np.testing.assert_array_equal(np.asarray(picture)[..., ::-1], expected)
    i420 = cv2.cvtColor(photo, cv2.COLOR_BGR2YUV_I420)
    assert np.abs(result(i420, pixel_format="i420") - expected.astype(int)).mean() < 3
    assert result(photo[..., 0]).shape == expected.shape
    with pytest.raises(es.ImageError, match="is None"):
        result(None)


def test_drawing_marks_the_box_and_landmarks_even_at_an_edge(photo, faces, nano):
    drawn = es.draw_faces(photo, faces)
    (x1, y1, x2, y2), (x, y) = faces.xyxy[0].round().astype(int), faces.landmarks[0, 2].astype(int)
    assert (drawn[y1:y2, [x1, x2 - 1]] == (118, 230, 0)).all() and (drawn[y, x] == 255).all()
    np.testing.assert_array_equal(drawn[y2:], photo[y2:])
    corner = photo[130:300, 220:330]
    assert (es.draw_faces(corner, es.Tracker(nano).detect(corner)) != corner).any()


def test_crops_are_copies_of_the_boxes(photo, faces):
    (x1, y1), (x2, y2) = np.floor(faces.xyxy[0, :2]), np.ceil(faces.xyxy[0, 2:])
    (crop,) = es.crop_faces(photo, faces)
    np.testing.assert_array_equal(crop, photo[int(y1) : int(y2), int(x1) : int(x2)])
    assert crop.base is None and es.crop_faces(photo, faces[:0]) == []
    np.testing.assert_array_equal(es.crop_faces(photo, faces, margin=5)[0], photo)


@pytest.mark.parametrize(("degrees", "size"), [(0, 224), (25, 224), (-20, 64)])
def test_aligning_agrees_with_opencv(degrees, size, photo, nano):
    turned = cv2.warpAffine(photo, cv2.getRotationMatrix2D((270, 200), degrees, 1), (640, 480))
    faces = nano.detect(turned)
    matrix, _ = cv2.estimateAffinePartial2D(
        faces.landmarks[0], np.float32(ARCFACE * size / 112), ransacReprojThreshold=1000
    )
    smooth = cv2.blur(turned, (3, 3)) if size < 100 else turned
    expected = cv2.warpAffine(smooth, matrix, (size, size))
    (aligned,) = es.align_faces(turned, faces, size)
    assert np.abs(aligned - expected.astype(int)).mean() < (3 if size < 100 else 1)


def placed(scale, x, y):
    """One face whose landmarks are the template's, scaled and moved."""
    points = np.float32([ARCFACE * scale + (x, y)])
    return es.Detections(np.zeros((1, 4)), np.ones(1), points, np.zeros(1, np.int32))


@pytest.mark.parametrize(("x", "y"), [(-50.5, -30.25), (580.75, 400.5), (2000, 0)])
def test_what_lies_outside_the_image_is_aligned_as_black(x, y, photo):
    expected = cv2.warpAffine(photo, np.array([[1.0, 0, -x], [0, 1, -y]]), (112, 112))
    assert np.abs(es.align_faces(photo, placed(1, x, y))[0] - expected.astype(int)).max() <= 1


@pytest.mark.parametrize("scale", [5, 9, 14])
def test_a_large_face_is_averaged_and_not_sampled(scale):
    noise = np.random.default_rng(0).integers(0, 256, (1700, 1700, 3), np.uint8)
    (aligned,) = es.align_faces(noise, placed(scale, 20, 20))
    assert abs(aligned.mean() - 127.5) < 1 and aligned.std() < 2.1 * noise.std() / scale


def test_aligning_needs_landmarks(photo, load):
    with pytest.raises(es.ModelError, match="five landmarks"):
        es.align_faces(photo, load("faceboxes").detect(photo))


def test_the_command_saves_crops(run, photo, tmp_path):
    cv2.imwrite("a.jpg", photo)
    write_clip("b.avi", walk(photo, 2))
    assert run("detect", "a.jpg", "b.avi", "--crops", "faces", "--align").exit_code == 0
    saved = sorted((tmp_path / "faces").iterdir())
    assert [x.name for x in saved] == ["a.jpg-1.jpg", "b.avi-000000-1.jpg", "b.avi-000001-1.jpg"]
    for crop in (cv2.imread(str(path)) for path in saved):
        assert crop.shape == (112, 112, 3) and crop[70, 56, 2] > crop[70, 56, 0]
    shutil.copy("a.jpg", "a.jpg-1.jpg")
    assert "is an input" in run("detect", "a.jpg", "a.jpg-1.jpg", "--crops", ".").stderr


@pytest.fixture
def display(monkeypatch):
    need(shutil.which("Xvfb"), "needs Debian's xvfb")
    pytest.importorskip("tkinter")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "400x300x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        yield
        server.terminate()


def test_the_preview_shows_frames_until_it_is_closed(display, photo, tmp_path):
    """In a process of its own, since Tk ends a program whose display goes away."""
    code = """
import sys
from PIL import ImageGrab
from edgesight.cli import main
from edgesight.media.preview import Preview

def show(self, *arguments, show=Preview.show, shown=[]):
    show(self, *arguments)
    shown.append(1)
    if len(shown) == 3:
        ImageGrab.grab().save(sys.argv[2])
        self._window.focus_force()
        self._window.update()
        self._window.event_generate("<Key-q>")

Preview.show = show
main(["detect", sys.argv[1], "--show", "--json"])
"""
    frames = walk(photo)
    printed = run_python(code, write_clip(tmp_path / "a.avi", frames), tmp_path / "screen.png")
    screen = cv2.imread(str(tmp_path / "screen.png"))[:160, :320]
    assert len(printed.splitlines()) == 3 and np.abs(screen - frames[2].astype(int)).mean() < 5
    assert (screen == (118, 230, 0)).all(2).sum() > 100


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_preview_is_an_error(run, photo, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    cv2.imwrite("a.jpg", photo)
    result = run("detect", "a.jpg", "--show")
    assert result.exit_code == 1 and "preview" in result.stderr
