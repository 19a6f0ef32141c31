import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_models as toys
from edgesight.cli import common
from edgesight.compiler.quantize.ranges import read_ranges
from edgesight.zoo.catalog import find_manifest
from PIL import Image
from support import PHOTO_FACE, ZOO


@pytest.fixture
def album(tmp_path, photo):
    (tmp_path / "album/trip").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "album/a.jpg"), photo)
    cv2.imwrite(str(tmp_path / "album/trip/a.png"), np.zeros_like(photo))
    (tmp_path / "album/notes.txt").write_text("not an image")
    (tmp_path / "album/._a.jpg").write_text("what macOS leaves on a memory card")
    return tmp_path / "album"


def test_detect_prints_json_lines(run, album):
    result = run("detect", "album", "--json")
    first, second = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, second) == (0, {"source": "album/trip/a.png", "faces": []})
    (face,) = first["faces"]
    np.testing.assert_allclose(face["box"], PHOTO_FACE, atol=25)
    assert face["confidence"] > 0.5 and len(face["landmarks"]) == 5


def test_detect_prints_a_table_in_which_names_stay_text(run, album):
    shutil.copy(album / "a.jpg", album / "b\x1b[2J\n.jpg")
    header, first, second, third = run("detect", "album").stdout.splitlines()
    assert header.split() == ["face", "confidence", "x1", "y1", "x2", "y2", "source"]
    assert first.split()[::6] == ["1", "album/a.jpg"]
    assert second.endswith(r"album/b\x1b[2J\n.jpg")
    assert third.split() == ["none", "album/trip/a.png"]


def test_bad_files_are_named_and_the_rest_are_done(run, album):
    (album / "cut.jpg").write_bytes((album / "a.jpg").read_bytes()[:5000])
    (album / "text.JPG").write_text("hello")
    result = run("detect", "album", "missing.jpg", "--json")
    assert result.exit_code == 1 and len(result.stdout.splitlines()) == 2
    assert all(name in result.stderr for name in ("cut.jpg", "text.JPG", "missing.jpg", "3 of 5"))


def test_annotated_images_keep_the_folders_structure(run, album, tmp_path):
    assert run("detect", "album", "-o", "marked").exit_code == 0
    assert run("detect", "album/a.jpg", "-o", "one.png").exit_code == 0
    saved = sorted(str(x.relative_to(tmp_path)) for x in tmp_path.glob("marked/**/*.*"))
    assert saved == ["marked/a.jpg", "marked/trip/a.png"]
    changed = np.argwhere(
        (cv2.imread("one.png") != np.array(Image.open(album / "a.jpg"))[..., ::-1]).any(2)
    )
    np.testing.assert_allclose([*changed.min(0)[::-1], *changed.max(0)[::-1]], PHOTO_FACE, atol=35)


@pytest.mark.parametrize(
    "arguments",
    [
        ("album/a.jpg", "-o", "album/a.jpg"),
        ("album/a.jpg", "-o", "album"),
        ("album", "-o", "album"),
        ("album", "-o", "album/trip"),
        ("album", "-o", "one.jpg"),
    ],
)
def test_inputs_are_never_overwritten(arguments, run, album):
    before = {path: path.read_bytes() for path in album.rglob("*.*")}
    result = run("detect", *arguments, "--overwrite")
    assert result.exit_code == 1 and len(result.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in album.rglob("*.*")} == before


def test_a_closed_pipe_ends_quietly(album):
    command = [sys.executable, "-m", "edgesight", "detect", album]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_errors_are_one_line(run, album, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, message in (
        (["album", "--model", "nope"], "no model is named"),
        (["album", "--threads", "0"], "threads"),
        (["empty"], "no images in empty"),
    ):
        result = run("detect", *arguments)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert message in result.stderr


def test_eval_wider_scores_the_images_that_are_present(run, data, weights):
    result = json.loads(
        run(
            "eval", "wider", data / "wider", "-m", "ulfg-slim-320", "--precision", "fp32", "--json"
        ).stdout
    )
    assert (result["images"], result["images_in_set"]) == (269, 3226)
    assert (result["size"], result["score_threshold"], result["nms_threshold"]) == (
        "published",
        0.1,
        0.3,
    )
    assert result["ap"] == pytest.approx(
        {"easy": 0.7633, "medium": 0.6627, "hard": 0.3466}, abs=0.003
    )


def test_models_lists_and_gets(run, weights):
    listed = {
        row["name"]: row["weights"] for row in json.loads(run("models", "list", "--json").stdout)
    }
    assert [listed[name] for name in ZOO] == ["here"] * 9
    assert "yunet-s" in run("models").stdout
    assert run("models", "get", "faceboxes").stdout.strip() == str(weights / "FaceBoxesProd.pth")


def test_models_adds_a_users_detector(run, tmp_path, monkeypatch, photo):
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    manifest = toys.save(tmp_path, toys.ssd(), name="mine")
    assert run("models", "add", manifest).stdout == "added mine\n"
    assert "--replace" in run("models", "add", manifest).stderr
    assert (
        "of the zoo" in run("models", "add", toys.save(tmp_path, toys.ssd(), name="yunet-s")).stderr
    )
    wrong = toys.save(tmp_path, toys.ssd(), toys.SSD.replace("conf", "cls"), name="wrong")
    assert run("models", "add", wrong).exit_code == 1 and "wrong" not in run("models").stdout
    (tmp_path / "mine.onnx").unlink()
    assert len(es.Detector("mine").detect(photo)) > 0


def test_models_adds_weights_carried_by_hand(run, weights, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("EDGESIGHT_MODELS")
    shutil.copy(weights / "yunet_s_dynamic.onnx", "download (1).onnx")
    assert run("models", "add", "download (1).onnx").stdout == "added yunet-s\n"
    listed = {
        row["name"]: row["weights"] for row in json.loads(run("models", "list", "--json").stdout)
    }
    assert (listed["yunet-s"], listed["yunet-n"]) == ("here", "missing")


def test_pack_one_form(run, tmp_path):
    assert run("pack", "nano", "--precision", "int8").exit_code == 0
    assert es.Detector("nano.esb").precision == "int8"
    assert (tmp_path / "nano.esb").stat().st_size < 400_000


def test_pack_calibrates_and_reports_the_drift(run, data, weights, tmp_path):
    shutil.copy(weights / "version-slim-320.onnx", tmp_path)
    text = find_manifest("ulfg-slim-320").path.read_text()
    (tmp_path / "mine.toml").write_text(text.replace("ulfg-slim-320.npz", "mine.npz"))
    result = run(
        "pack", "mine.toml", "--calibrate", data / "calibration", "--save-ranges", "mine.npz"
    )
    assert "mean IoU" in result.stdout and "will use int8" in result.stdout
    assert run("pack", "mine.toml", "-o", "again.esb").exit_code == 0
    image = next((data / "calibration").glob("*.jpg"))
    found = [es.Detector(x, precision="int8").detect(image).xyxy for x in ("mine.esb", "again.esb")]
    np.testing.assert_array_equal(*found)


def test_ranges_of_other_weights_are_refused(run, album, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd(), weights='ranges = "toy.npz"')
    assert run("pack", manifest, "--calibrate", album, "--save-ranges", "toy.npz").exit_code == 0
    assert es.Detector(manifest, precision="int8").precision == "int8"
    toys.save(tmp_path, toys.ssd(toys.Graph(seed=1)), weights='ranges = "toy.npz"')
    with pytest.raises(es.ModelError, match="measured on other weights"):
        es.Detector(manifest)


def test_calibration_without_faces_does_not_switch_auto_to_int8(run, album):
    result = run("pack", "nano", "--calibrate", album / "trip")
    assert "will stay with fp32" in result.stdout
    assert es.Detector("nano.esb").precision == "fp32"


def test_int8_is_not_packed_alone_after_a_failed_calibration(run, album, tmp_path):
    manifest = toys.save(tmp_path, toys.ssd(), weights='ranges = "toy.npz"')
    calibrating = ("--calibrate", album / "trip", "--save-ranges", "toy.npz")
    result = run("pack", "nano", *calibrating, "--precision", "int8")
    assert result.exit_code == 1 and "did not pass" in result.stderr
    assert not [*tmp_path.glob("*.esb"), *tmp_path.glob("*.npz")]
    assert "auto" not in run("pack", manifest, *calibrating, "--precision", "fp32").stdout
    replace(read_ranges(tmp_path / "toy.npz"), accurate=False).save(tmp_path / "toy.npz")
    assert "did not pass" in run("pack", manifest, "--precision", "int8").stderr


@pytest.mark.parametrize(
    "command", ["--help", "flops nano", "pack nano", "export nano", "eval models ."]
)
def test_a_board_without_onnx_gets_help_or_the_cause(command, tmp_path):
    code = "import sys; sys.modules['onnx'] = None; from edgesight.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *command.split()], capture_output=True, text=True, cwd=tmp_path
    )
    if command == "--help":
        assert done.returncode == 0 and "pack" in done.stdout
    else:
        assert done.stderr.startswith("Error: ") and "needs the onnx package" in done.stderr


def test_a_progress_bar_joins_long_work_and_loses_no_item(monkeypatch, capsys):
    assert list(common.with_progress(range(5), 5, "image")) == list(range(5))
    assert not capsys.readouterr().err
    monkeypatch.setattr(common, "time", SimpleNamespace(monotonic=count(step=4).__next__))
    monkeypatch.setattr("tqdm.std.time", count(step=11).__next__)
    assert list(common.with_progress(range(5), 5, "image")) == list(range(5))
    assert "3/5" in capsys.readouterr().err
