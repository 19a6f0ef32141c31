"""Live sources, all of them fakes."""

import json
import subprocess
import sys
import threading
import time
from itertools import islice

import cv2
import edgesight as es
import fake_cameras as fakes
import numpy as np
import pytest
from clips import read_clip
from edgesight.media.sources import without_secrets
from support import PHOTO_FACE, assert_one_face

FACE = PHOTO_FACE / 2


@pytest.fixture
def view(photo):
    return cv2.resize(photo, (320, 240), interpolation=cv2.INTER_AREA)


@pytest.fixture
def picamera2(view, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", module := fakes.picamera2_module(view))
    return module


@pytest.fixture
def detected(monkeypatch):
    """The images that reach the detector."""
    images, detect = [], es.Detector.detect

    def spy(self, image, *options):
        images.append(image)
        return detect(self, image, *options)

    monkeypatch.setattr(es.Detector, "detect", spy)
    return images


def assert_shows(frame, view):
    assert_one_face(frame.faces, FACE, 0.6)
    assert np.abs(frame.image - view.astype(int)).mean() < 2.5


@pytest.mark.parametrize(
    ("layout", "space"),
    [
        *(("YUV420", space) for space in (fakes.SYCC, fakes.SMPTE170M, fakes.REC709)),
        *((x, fakes.SYCC) for x in ("YVU420", "YUYV", "RGB888", "BGR888", "XRGB8888", "XBGR8888")),
    ],
)
def test_the_engine_reads_picamera2s_own_buffers(layout, space, picamera2, view, detected):
    camera = picamera2.Picamera2()
    camera.configure(
        camera.create_video_configuration({"format": layout, "size": (320, 240)}, space)
    )
    with es.stream(camera) as stream:
        frames = list(islice(stream, 8))
    for frame, image in zip(frames, detected, strict=True):
        assert_shows(frame, view)
        for plane in (image.y, image.u, image.v) if "Y" in layout else [image]:
            assert any(np.may_share_memory(plane, buffer) for buffer in camera.buffers)
    assert (len(camera.free), camera.started, camera.is_open, stream.fps) == (6, False, True, 25)


def test_a_running_camera_with_one_buffer_is_left_running(picamera2, view):
    camera, main = picamera2.Picamera2(), {"format": "BGR888", "size": (320, 240)}
    camera.configure(camera.create_video_configuration(main, buffer_count=1))
    camera.start()
    with es.stream(camera, timeout=0.2, reconnect=0) as stream:
        for frame in islice(stream, 3):
            assert_shows(frame, view)
    assert camera.started


def test_a_slow_consumer_gets_the_newest_frame_and_a_count_of_the_rest(picamera2):
    indices = []
    with es.stream("picamera", camera_size=(160, 120)) as stream:
        for frame in islice(stream, 4):
            indices.append(frame.index)
            dropped = stream.dropped
            while stream.dropped < dropped + 3:
                time.sleep(0.005)
            assert stream.dropped >= frame.index + 1 - len(indices)
    assert min(np.diff(indices)) > 3
    assert frame.image.shape == (120, 160, 3) and not picamera2.cameras[0].is_open


def test_a_fast_consumer_never_gets_a_frame_twice(view, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", fakes.picamera2_module(view, interval=0.03))
    frames = list(islice(es.stream("picamera", camera_size=(32, 32)), 6))
    assert min(np.diff([(frame.index, frame.timestamp) for frame in frames], axis=0).flat) > 0


def test_a_stalled_picamera_is_opened_again(picamera2, view):
    with es.stream("picamera:0", camera_size=(320, 240), timeout=0.05) as stream:
        next(stream)
        picamera2.cameras[0].stalled = True
        assert_shows(next(frame for frame in stream if stream.reconnects), view)
    assert [camera.is_open for camera in picamera2.cameras] == [False, False]


def test_picamera_errors_name_the_cause(picamera2, monkeypatch):
    with pytest.raises(es.DeviceError, match="picamera:1 is missing"):
        es.stream("picamera:1")
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(es.DeviceError, match="python3-picamera2"):
        es.stream("picamera")


@pytest.mark.skipif(sys.platform != "linux", reason="V4L2 is Linux's")
@pytest.mark.parametrize("fourcc", ["YUYV", "NV12", "YU12", "MJPG"])
@pytest.mark.parametrize("padding", [0, 32])
def test_v4l2_yuv_is_not_converted(fourcc, padding, view, detected, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", fakes.v4l2_capture(view, fourcc, padding))
    for frame in islice(es.stream("/dev/video9"), 3):
        assert_shows(frame, view)
    assert isinstance(detected[0], es.Planes) == (fourcc != "MJPG")
    assert cv2.VideoCapture.open_now == 0


def test_a_camera_that_is_unplugged(view, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", device := fakes.v4l2_capture(view, "YUYV"))
    with es.stream(0) as stream:
        next(stream)
        device.plugged = False
        threading.Timer(0.3, setattr, [device, "plugged", True]).start()
        assert_shows(next(frame for frame in stream if stream.reconnects), view)
        device.plugged = False
        threading.Timer(0.1, stream.close).start()
        assert len(list(stream)) < 3
    with pytest.raises(es.DeviceError, match="camera 0 cannot be opened"):
        es.stream(0)
    device.plugged = True
    with pytest.raises(es.DeviceError, match="stopped sending"):
        for _ in es.stream(0, reconnect=0.2):
            device.plugged = False
    assert device.open_now == 0


@pytest.mark.parametrize("fault", ["off", "silent"])
def test_rtsp_reconnects(fault, view, caplog):
    with fakes.RtspCamera(view) as camera, es.stream(camera.address, timeout=1.5) as stream:
        assert_one_face(next(stream).faces, FACE, 0.6)
        assert (stream.live, stream.name) == (True, camera.name)
        camera.state, deadline = fault, time.monotonic() + 20
        while "reconnecting" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.02)
        camera.state = "on"
        assert_one_face(next(x for x in stream if stream.reconnects).faces, FACE, 0.6)
    assert camera.name in caplog.text and camera.PASSWORD not in caplog.text


def test_the_command_never_shows_a_password(view, tmp_path):
    def detect(*arguments):
        command = [sys.executable, "-m", "edgesight", "detect", "--json", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert "hunter" not in result.stdout + result.stderr
        return result

    with fakes.RtspCamera(view) as camera:
        done = detect(camera.address, "--max-frames", "3", "-o", tmp_path / "out")
        refused = detect(camera.address.replace("hunter2", "hunter3"))
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(x["source"], len(x["faces"])) for x in lines] == [(camera.name, 1)] * 3
    assert "3 frames" in done.stderr and "dropped" in lines[0]
    (saved,) = (tmp_path / "out").iterdir()
    assert saved.name.startswith("live-") and len(read_clip(saved)) >= 3
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:p@s/s#@cam.test:554/a/b", "rtsp://cam.test:554/a/b"),
        ("RTSP:/me:secret@cam.test/a", "RTSP://cam.test/a"),
        ("http://cam.test/video.cgi?user=me&pwd=secret", "http://cam.test/video.cgi"),
        ("http://cam.test/video.cgi?pwd=sec@ret", "http://..."),
        ("rtsp://cam.test/user=me_password=secret_channel=1.sdp", "rtsp://cam.test"),
    ],
)
def test_names_of_addresses_hold_no_secret(address, shown):
    assert without_secrets(address) == shown
