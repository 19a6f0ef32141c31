"""No command loses a file that is already there."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy_models as toys
from clips import walk, write_clip
from edgesight.core.files import replacing
from edgesight.evaluate.plots import Panel, save_plot
from edgesight.media.images import SAMPLE_PHOTO
from support import ROOT

RESULT = ROOT / "tests/formats/bench-v1.json"
PRECIOUS = b"# edgesight on my Pi\n\n## Notes\n"
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, limits and named pipes")


@pytest.fixture(autouse=True)
def inputs(run, photo, tmp_path):
    Path("in").mkdir()
    for name in ("in/a.jpg", "in/b.jpg"):
        shutil.copyfile(SAMPLE_PHOTO, name)
    write_clip("a.avi", walk(photo, 2))
    toys.save(tmp_path, toys.ssd())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def plant(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(PRECIOUS)


# Each command, and the file that it writes.
PICTURES = [
    ("detect --blur -o old.jpg in/a.jpg", "old.jpg"),
    ("detect in -o old", "old/b.jpg"),
    ("detect in --crops old", "old/a.jpg-1.jpg"),
    ("detect a.avi -o old.mp4", "old.mp4"),
    ("detect a.avi --crops old", "old/a.avi-000000-1.jpg"),
]
RENEWABLE = [
    ("pack toy.toml -o old.db", "old.db"),
    ("pack toy.toml", "toy.esb"),
    ("pack toy.toml --calibrate in --save-ranges old.npz", "old.npz"),
    *((f"compare RESULT --{kind} old", "old") for kind in ("json", "csv", "markdown", "report")),
    *((f"compare RESULT RESULT --{kind} old", "old") for kind in ("json", "csv", "markdown")),
]
SLOW = [
    ("bench --json old", "old"),
    ("export toy.toml", "toy.tflite"),
    *((f"eval {x} in --plot old.png", "old.png") for x in ("wider", "fddb", "models", "ears")),
]


def words(command):
    return [RESULT if word == "RESULT" else word for word in command.split()]


@pytest.mark.parametrize(("command", "name"), PICTURES + RENEWABLE + SLOW)
def test_a_file_of_another_kind_is_kept(command, name, run):
    plant(name)
    before, result = contents(), run(*words(command), *["--threads", 1] * ("detect" in command))
    assert result.exit_code and "--overwrite" in result.stderr and "exists" in result.stderr
    assert contents() == before


@on_posix
@pytest.mark.parametrize("mode", [0o444, 0o600], ids=oct)
@pytest.mark.parametrize(("command", "name"), PICTURES + RENEWABLE[1:4])
def test_overwrite_replaces_it_and_keeps_its_mode(command, name, mode, run):
    plant(name)
    Path(name).chmod(mode)
    assert run(*words(command), "--overwrite").exit_code == 0
    assert Path(name).read_bytes() != PRECIOUS and Path(name).stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(("command", "name"), RENEWABLE)
def test_a_bundle_or_report_replaces_its_own_kind_unless_that_is_read_only(command, name, run):
    assert [run(*words(command)).exit_code for _ in range(2)] == [0, 0]
    Path(name).chmod(0o444)
    assert "--overwrite" in run(*words(command)).stderr


def test_a_comparison_does_not_replace_a_measurement(run):
    shutil.copyfile(RESULT, "old.json")
    assert "--overwrite" in run("compare", RESULT, RESULT, "--json", "old.json").stderr


@pytest.mark.parametrize("name", ["old.png", "old.svg", "old.pdf"])
def test_a_plot_may_replace_a_plot(name, run):
    save_plot(Path(name), [Panel("", "", "", {"curve": ([0, 1], [0, 1])})])
    assert "FDDB-folds" in run("eval", "fddb", "in", "--plot", name).stderr  # the next check


def test_an_export_may_replace_an_export(run, monkeypatch):
    monkeypatch.setattr("edgesight.tools.export.tflite.export_tflite", lambda *_: (b"new", 0))
    shutil.copyfile(ROOT / "tests/formats/export-v1-face.tflite", "toy.tflite")
    assert run("export", "toy.toml").exit_code == 0 and Path("toy.tflite").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train detector old --unlabelled in", "old/weights.npz"),
        ("train ear in -o old", "old/ear.onnx"),
    ],
)
def test_a_new_training_run_keeps_other_results(command, name, run):
    pytest.importorskip("torch")
    plant(name)
    assert "would be overwritten" in run(*words(command)).stderr
    assert Path(name).read_bytes() == PRECIOUS


def test_two_results_do_not_share_a_file(run):
    for name in ("a.wmv", "a.wmv.mp4"):
        shutil.copyfile("a.avi", name)
    assert "exists" in run("detect", "a.wmv", "a.wmv.mp4", "-o", "out").stderr
    assert run("detect", "in/a.jpg", "in/a.jpg", "-o", "twice").exit_code == 0
    both = ("--calibrate", "in", "--save-ranges", "same", "-o", "same")
    assert "of their own" in run("pack", "toy.toml", *both).stderr


@on_posix
def test_a_pipe_is_not_replaced(run):
    os.mkfifo("pipe")
    assert "not a plain file" in run("pack", "toy.toml", "-o", "pipe", "--overwrite").stderr
    assert Path("pipe").is_fifo()


@on_posix
def test_a_private_file_is_private_while_it_is_renewed():
    Path("private").touch(0o600)
    with replacing(Path("private")) as temporary:
        temporary.write_text("secret")
        assert temporary.stat().st_mode & 0o777 == 0o600


@on_posix
@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((f"detect in/a.jpg -o old.{x}", f"old.{x}") for x in ("jpg", "png", "bmp", "tif")),
        ("detect in/a.jpg --crops old", "old/a.jpg-1.jpg"),
        ("detect a.avi -o old.gif", "old.gif"),
    ],
)
def test_a_full_disk_is_an_error_and_keeps_the_old_file(command, name):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    plant(name)
    before, line = contents(), [sys.executable, "-Bm", "edgesight", *words(command), "--overwrite"]
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert os.strerror(errno.EFBIG) in done.stderr and contents() == before
