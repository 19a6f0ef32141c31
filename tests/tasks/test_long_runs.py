"""Memory, threads and interruptions. Slow consumers are in test_cameras.py and test_streams.py."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import edgesight as es
import fake_cameras as fakes
import pytest
from clips import read_clip, walk, write_clip
from support import ROOT, assert_identical, call, need, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="measures or signals as Linux does")


@on_linux
@pytest.mark.parametrize(("kind", "frames"), [("sizes", 5000), ("video", 8000)])
def test_memory_stays_flat(kind, frames):
    printed = call(
        sys.executable, "-m", "benchmarks.speed.long_run", kind, "--count", frames, cwd=ROOT
    )
    result = json.loads(printed)
    assert result["count"] == frames and result["faces"] > frames / 2
    assert result["largest_growth_mb"] < 2


@on_linux
def test_memory_comes_back_after_a_huge_image():
    code = """
import numpy as np, edgesight as es
detector = es.Detector(size="published", precision="fp32")
for side, frames in ((200, 1), (3000, 1), (200, 40)):
    for _ in range(frames):
        detector.detect(np.broadcast_to(np.uint8(9), (side, side, 3)))
    print(open("/proc/self/status").read().split("VmRSS:")[1].split()[0])
"""
    before, huge, after = map(int, run_python(code).split())
    assert huge > before + 50_000 and after < before + 10_000


@pytest.mark.parametrize("threads", [1, 2])
def test_eight_threads_start_at_once_on_a_fresh_detector(threads, photo):
    images, fresh = walk(photo, 8), es.Detector(threads=threads)
    start = threading.Barrier(8)

    def work(image):
        start.wait()
        return [fresh.detect(image) for _ in range(5)]

    with ThreadPoolExecutor(8) as pool:
        for image, results in zip(images, pool.map(work, images), strict=True):
            for faces in results:
                assert_identical(faces, es.Detector().detect(image))


def test_a_spawn_pool_gives_the_results_of_a_serial_run(nano, photo):
    sized = nano.replace(min_face=30)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_identical(pool.apply(sized.detect, [photo]), sized.detect(photo))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_threads_survive_fork_even_during_a_stream(tmp_path, photo):
    code = """
import os, sys, edgesight as es
from edgesight.media.images import SAMPLE_PHOTO
detector = es.Detector(threads=3)
before = detector.detect(SAMPLE_PHOTO).xyxy.tolist()
stream = es.stream(sys.argv[1], detector)
next(stream)
if os.fork() == 0:
    print(detector.detect(SAMPLE_PHOTO).xyxy.tolist() == before != [])
    del detector
else:
    print(os.wait()[1], len(list(stream)))
"""
    clip = write_clip(tmp_path / "a.avi", walk(photo))
    assert run_python(code, clip).split() == ["True", "0", "19"]


def test_four_threads_use_no_cpu_between_frames():
    code = """
import time, numpy as np, edgesight as es
detector, idle = es.Detector(threads=4), []
for _ in range(5):
    detector.detect(np.zeros((480, 640, 3), np.uint8))
    start = time.process_time()
    time.sleep(0.2)
    idle.append(time.process_time() - start)
print(sorted(idle)[2])
"""
    assert float(run_python(code)) < 0.005


@on_linux
def test_the_thread_pool_is_clean_under_tsan(tmp_path):
    need(shutil.which("g++") and shutil.which("setarch"), "needs g++ and setarch")
    sources = (
        ROOT / "tests/native/race_thread_pool.cpp",
        ROOT / "csrc/engine/runtime/thread_pool.cpp",
    )
    flags = "-std=c++17", "-O1", "-fsanitize=thread", "-pthread", f"-I{ROOT / 'csrc'}"
    call("g++", *flags, *sources, "-o", tmp_path / "race")
    # Older ThreadSanitizers cannot start where addresses are as random as new kernels make them.
    fixed = ["setarch", os.uname().machine, "-R"]
    allowed = subprocess.run([*fixed, "true"], capture_output=True).returncode == 0
    assert call(*fixed * allowed, tmp_path / "race", timeout=120) == "0 failures\n"


@pytest.fixture
def folder(tmp_path, photo):
    """A video and an earlier result, which must be as they were afterwards."""
    write_clip(tmp_path / "a.avi", walk(photo) * 25)
    (tmp_path / "out.avi").write_bytes(b"earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield tmp_path
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "edgesight", "detect", "--json", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, **pipes, **options)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a job in the background would ignore it


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_no_half_written_video(number, folder):
    with start(
        folder, "a.avi", "-o", "out.avi", "--overwrite", "--threads", "2", preexec_fn=heed_ctrl_c
    ) as child:
        child.stdout.readline()
        child.send_signal(number)
        assert (child.communicate(timeout=60)[1].strip(), child.returncode) == ("Aborted!", 1)


@on_linux
def test_ctrl_c_leaves_only_whole_images(tmp_path, photo):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "a.jpg"), photo)
    for number in range(500):
        (tmp_path / f"in/{number}.jpg").hardlink_to(tmp_path / "a.jpg")
    with start(tmp_path, "in", "-o", "out", "--threads", "3", preexec_fn=heed_ctrl_c) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[1].strip() == "Aborted!"
    saved = list((tmp_path / "out").iterdir())
    assert all(x.stem.isdigit() and x.read_bytes().endswith(b"\xff\xd9") for x in saved)
    assert 0 < len(saved) < 500


@on_linux
def test_ctrl_c_ends_a_cameras_recording_and_keeps_it(tmp_path, photo):
    with (
        fakes.RtspCamera(walk(photo, 1)[0]) as camera,
        start(tmp_path, camera.address, "-o", "out.mp4", preexec_fn=heed_ctrl_c) as child,
    ):
        for _ in range(3):
            child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert "dropped" in child.communicate(timeout=60)[1] and child.returncode == 0
    (saved,) = tmp_path.iterdir()
    assert saved.name == "out.mp4" and len(read_clip(saved)) >= 3


def test_a_closed_pipe_leaves_no_half_written_video(folder):
    with start(folder, "a.avi", "-o", "out.avi", "--overwrite") as child:
        child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == ""


@on_linux
def test_writes_that_fail_inside_opencv_are_noticed(folder):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    with start(
        folder, "a.avi", "-o", "out.avi", "--overwrite", "--max-frames", "80", preexec_fn=limit
    ) as child:
        message = child.communicate(timeout=60)[1]
    assert (child.returncode, message.count("\n")) == (1, 1) and os.strerror(errno.EFBIG) in message


@pytest.fixture
def filling_disk(monkeypatch):
    room = iter([1 << 30, 1 << 30])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(room, 0)))


def test_a_full_disk_leaves_the_earlier_video(folder, run, filling_disk):
    result = run("detect", "a.avi", "-o", "out.avi", "--overwrite")
    assert result.exit_code == 1 and "No space left" in result.stderr


def test_a_cameras_recording_is_closed_before_the_disk_is_full(
    run, photo, filling_disk, monkeypatch
):
    monkeypatch.setitem(sys.modules, "picamera2", fakes.picamera2_module(photo))
    result = run("detect", "picamera", "--camera-size", "160x120", "-o", "out.mp4")
    assert result.exit_code == 1 and "No space left" in result.stderr
    assert len(read_clip("out.mp4")) >= 16


@pytest.mark.parametrize("output", ["a.avi", "./a.avi", "."])
def test_a_video_is_never_overwritten(output, folder, run):
    result = run("detect", "a.avi", "-o", output)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1) and "an input" in result.stderr


def test_a_program_may_exit_in_the_middle_of_a_stream(folder):
    code = "import sys, edgesight as es; stream = es.stream(sys.argv[1]); print(next(stream).index)"
    assert run_python(code, folder / "a.avi") == "0\n"
