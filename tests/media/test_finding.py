"""Folders with more in them than images."""

import errno
import json
import os
import shutil
from pathlib import Path

import edgesight as es
import pytest
from edgesight.media.images import SAMPLE_PHOTO, find_images

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and named pipes")

FOUND = ["in/a.jpg", "in/z/b.jpg", "in/linked/c.jpg"]
COUNTS = "Left out: 1 broken link, 1 hidden item, 2 other files, 1 special file, 1 video"


@pytest.fixture(autouse=True)
def folder(run):
    for name in ("in/a.jpg", "in/z/b.jpg", "elsewhere/c.jpg", "in/.d.jpg", "in/e.raw", "in/z/f"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SAMPLE_PHOTO, name)
    links = {"linked": "../elsewhere", "z/again": "../../elsewhere", "z/loop": "..", "twin": "z"}
    for name, target in (links | {"gone": "nowhere"}).items():
        Path("in", name).symlink_to(target)
    Path("in/clip.mp4").touch()
    os.mkfifo("in/p.jpg")


@pytest.fixture
def locked(monkeypatch):
    """Modes would not stop the root user."""

    def listdir(path, listdir=os.listdir):
        if Path(path).name == "locked":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return listdir(path)

    Path("in/locked").mkdir()
    monkeypatch.setattr(os, "listdir", listdir)


def test_links_are_followed_once_and_the_rest_is_counted(run, caplog):
    result = run("detect", "in", "--json", "-o", "out")
    assert [json.loads(line)["source"] for line in result.stdout.splitlines()] == FOUND
    assert (result.exit_code, result.stderr) == (0, COUNTS + "\n")
    assert Path("out/linked/c.jpg").is_file()
    assert list(map(str, find_images(["in"]))) == FOUND
    assert caplog.messages == [f"{COUNTS}, in in"]


def test_an_unreadable_folder_is_named_and_stops_nothing(locked, run, caplog):
    result = run("detect", "in", "--json")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 3)
    assert "in/locked: Permission denied" in result.stderr
    assert "Permission denied" in run("detect", "in/locked").stderr
    failed = {str(path): isinstance(x, es.ImageError) for path, x in es.detect_files("in")}
    assert failed == dict.fromkeys(FOUND, False) | {"in/locked": True}
    assert list(map(str, find_images(["in"]))) == FOUND
    assert "1 unreadable folder" in caplog.messages[-1]


def test_results_may_not_go_into_a_linked_input_folder(run):
    assert "inside an input folder" in run("detect", "in", "-o", "elsewhere/out").stderr


def test_a_folder_of_videos_says_so(run):
    Path("clips").mkdir()
    Path("clips/a.mp4").touch()
    assert "no images in clips. Left out: 1 video" in run("detect", "clips").stderr
