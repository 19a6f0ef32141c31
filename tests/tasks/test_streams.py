"""Video files. Cameras are in test_cameras.py."""

import json
import shutil
import struct
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import edgesight as es
import numpy as np
import pytest
from clips import read_clip, scene, walk, write_clip
from PIL import Image
from support import assert_identical


@pytest.fixture
def clip(tmp_path, photo):
    return write_clip(tmp_path / "clip é 写真.avi", walk(photo))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_file_loses_no_frame_however_slow_its_consumer(threads, clip, nano):
    stream, frames = es.stream(clip, es.Detector(threads=threads)), []
    for frame in stream:
        time.sleep(0.1 * (frame.index == 1))
        frames.append(frame)
    assert (stream.live, stream.fps, stream.frame_count, stream.dropped) == (False, 10, 20, 0)
    for index, (frame, image) in enumerate(zip(frames, read_clip(clip), strict=True)):
        assert (frame.index, frame.timestamp) == (index, pytest.approx(index / 10))
        assert frame.faces.track_id.tolist() == [1]
        np.testing.assert_array_equal(frame.image, image)
        np.testing.assert_array_equal(frame.faces.xyxy, nano.detect(image).xyxy)


@pytest.mark.parametrize(
    ("size", "min_face", "scan_every", "threads"),
    [
        ((640, 480), 90, 0, 1),
        ((1280, 720), None, 0, 2),
        ((1280, 720), 90, 0, 4),
        ((1280, 720), None, 0.4, 4),
    ],
)
def test_decoding_leaves_cores_to_a_busy_detector(
    size, min_face, scan_every, threads, photo, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgesight.tasks.streams.usable_cores", lambda: 4)
    asked, capture = [], cv2.VideoCapture
    path = write_clip(tmp_path / "a.mp4", [scene(photo, size=size)] * 3, codec="mp4v")
    monkeypatch.setattr(cv2, "VideoCapture", lambda *x: asked.append(x[2]) or capture(*x))
    assert len(list(es.stream(path, es.Detector(min_face=min_face), scan_every=scan_every))) == 3
    assert asked[-1] == [cv2.CAP_PROP_N_THREADS, threads]


@pytest.mark.parametrize("name", ["book.mkv", "classroom.gif"])
def test_real_files_give_the_frames_that_opencv_does(name, data, nano):
    path = data / "videos" / name
    for frame, image in zip(es.stream(path, nano, scan_every=10), read_clip(path), strict=True):
        assert np.array_equal(frame.image, image)


def test_frames_are_decoded_ahead_of_the_consumer_but_not_without_end(clip):
    with es.stream(clip) as stream:
        deadline = time.monotonic() + 10
        while len(stream._feed._waiting) < 16 and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.05)
        assert len(stream._feed._waiting) == 16


def test_leaving_the_loop_ends_the_capture_thread(clip):
    for _ in es.stream(clip):
        break
    assert "edgesight-capture" not in [thread.name for thread in threading.enumerate()]


def test_rotation_and_a_phones_own_rotation(tmp_path, photo):
    upright = scene(photo, (20, 30))
    path = write_clip(tmp_path / "side.mp4", [np.rot90(upright)] * 2, codec="mp4v")
    turned = next(es.stream(path, rotation=90))
    assert len(turned.faces) == 1 and np.abs(turned.image - upright.astype(int)).mean() < 5
    content = bytearray(path.read_bytes())
    matrix = 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, *matrix)
    path.write_bytes(content)
    assert_identical(next(es.stream(path)).faces, turned.faces)


def test_a_cut_file_gives_its_frames_and_then_an_error(data, tmp_path):
    content, frames = (data / "videos/book.mkv").read_bytes(), []
    (tmp_path / "cut.mkv").write_bytes(content[: len(content) // 2])
    with pytest.raises(es.ImageError, match=r"cut\.mkv: .*cut short"):
        frames.extend(es.stream(tmp_path / "cut.mkv", scan_every=10))
    assert 10 < len(frames) < 100


def test_frames_after_a_damaged_one_are_not_lost(clip):
    content, frames = bytearray(clip.read_bytes()), []
    start = content.index(b"\xff\xd8\xff", len(content) // 2)
    content[start : start + 1500] = bytes(1500)
    clip.write_bytes(content)
    with pytest.raises(es.ImageError, match="damaged"):
        frames.extend(es.stream(clip))
    assert len(frames) == 19


def test_bad_sources_are_refused_at_once(tmp_path, clip):
    for name in ("text.mp4", "text.gif"):
        (tmp_path / name).write_text("hello")
    shutil.copy(clip, tmp_path / "\udcff.avi")
    causes = {"gone.mp4": "No such", "text.mp4": "not a video", "text.gif": "not an image"}
    for name, cause in (causes | {"": "directory", "\udcff.avi": "UTF-8"}).items():
        with pytest.raises(es.ImageError, match=cause):
            es.stream(tmp_path / name)
    for options in (
        {"rotation": 45},
        {"timeout": 0},
        {"scan_every": -1},
        {"camera_size": "big"},
        {"blur": True, "scan_every": 1},
    ):
        with pytest.raises(es.ArgumentError):
            es.stream(clip, **options)
    with pytest.raises(es.ArgumentError, match="use Tracker"):
        es.stream([np.zeros((9, 9, 3), np.uint8)])


def test_a_file_on_a_web_server_is_played_once(clip, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    clip.rename(tmp_path / "clip.avi")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        with es.stream(f"http://127.0.0.1:{server.server_port}/clip.avi") as stream:
            assert not stream.live and len(list(stream)) == 20
        server.shutdown()


def test_without_opencv_only_video_fails(run, clip, photo, monkeypatch):
    first, *others = (Image.fromarray(frame[..., ::-1]) for frame in walk(photo, 3))
    first.save("still.png")
    first.save("moving.gif", save_all=True, append_images=others)
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "[video] extra" in run("detect", clip).stderr
    for options in (["--blur"], ["--align", "--crops", "faces"]):
        result = run("detect", "still.png", "moving.gif", "--json", "-o", options[0][2:], *options)
        assert (result.exit_code, len(result.stdout.splitlines())) == (0, 4)


def test_the_command_prints_a_line_for_each_frame(run, clip, photo):
    Image.fromarray(photo[..., ::-1]).save("a.jpg")
    result = run("detect", "a.jpg", clip.name, "gone.mp4", "--json", "--max-frames", 3)
    still, *frames = map(json.loads, result.stdout.splitlines())
    assert list(still) == ["source", "faces"] and "track_id" not in still["faces"][0]
    assert [(x["source"], x["frame"], x["timestamp"]) for x in frames] == [
        (clip.name, i, i / 10) for i in range(3)
    ]
    assert frames[2]["faces"][0]["track_id"] == 1
    assert result.exit_code == 1 and "gone.mp4" in result.stderr and "1 of 3" in result.stderr
    assert run("detect", clip.name).stdout.endswith(f"{clip.name}, frame 19\n")


@pytest.mark.parametrize("name", ["out.mp4", "out.MKV", "out.avi", "out.webm", "out.gif"])
def test_the_command_saves_a_marked_video(name, run, clip):
    assert run("detect", clip, "-o", name).exit_code == 0
    saved, original = read_clip(name), read_clip(clip)
    assert len(saved) == 20 and es.stream(name).fps == pytest.approx(10)
    assert np.abs(saved[-1] - original[-1].astype(int)).mean() < 6
    assert (np.abs(saved[-1] - np.array([118, 230, 0])).max(2) < 50).sum() > 50


def test_folders_are_searched_for_images_alone(run, clip, tmp_path, data):
    shutil.copy(data / "videos/classroom.gif", tmp_path)
    (line,) = run("detect", tmp_path, "--json").stdout.splitlines()
    assert "frame" not in json.loads(line)
    assert len(run("detect", "classroom.gif", "--json", "-o", "one.png").stdout.splitlines()) == 1
    assert "a video is saved as" in run("detect", clip, "-o", "one.png").stderr
