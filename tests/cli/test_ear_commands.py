"""`edgesight ear` and `edgesight eval ears`, on a toy model and people made of coloured blocks."""

import json
import runpy
import shutil
from pathlib import Path

import edgesight as es
import numpy as np
import onnx
import pytest
import toy_ears
import toy_models as toys
from click.testing import CliRunner
from edgesight.cli import main
from edgesight.evaluate.ears import uerc_scores
from PIL import Image
from support import ROOT

MODEL = ("--model", "blocks.toml")
MANIFEST = toy_ears.MANIFEST.replace("[embedding]", "size = [32, 32]\n[embedding]")
CURVE = [[0.1, 0.3], [0.01, 0.5], [0.001, 0.6]]


def run(*arguments, status=0, command=main):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def save_model(name, seed):
    graph = toys.Graph(seed)
    maps = graph.conv("image", 4, (4, 4), strides=[4, 4], pads=[0] * 4)
    maps = graph.conv(maps, 256, (8, 8), pads=[0] * 4)
    graph.op("Flatten", maps, name="embedding")
    onnx.save(graph.model("embedding", size=(32, 32)), f"{name}.onnx")
    Path(f"{name}.toml").write_text(MANIFEST.format(name=name, curve=CURVE))


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGESIGHT_HOME", str(tmp_path / "home"))
    save_model("blocks", 0)
    rng = np.random.default_rng(0)
    for name in ("ada", "bob", "eve", "kim"):
        Path("people", name).mkdir(parents=True)
        pattern = rng.integers(0, 226, (8, 8, 3)).repeat(8, 0).repeat(8, 1)
        for number in range(4):
            pixels = (pattern + rng.integers(0, 30, pattern.shape)).astype(np.uint8)
            Image.fromarray(pixels).save(f"people/{name}/{number}.png")
    Image.new("RGB", (64, 64), "gray").save("blank.png")
    Image.fromarray(pixels[:6, :6]).save("tiny.png")


def test_from_enrolment_to_removal():
    run("ear", "enroll", "g.db", "ada", "people/ada/0.png", "people/ada/1.png", *MODEL)
    assert "4 of 4" in run("ear", "enroll", "g.db", "bob", "people/bob", *MODEL).stdout
    assert run("ear", "list", "g.db").stdout.split() == ["name", "images", "ada", "2", "bob", "4"]

    assert (
        "accepted as ada" in run("ear", "verify", "g.db", "ada", "people/ada/3.png", *MODEL).stdout
    )
    wrong = ("ear", "verify", "g.db", "ada", "people/bob/3.png", "--json", *MODEL)
    answer = json.loads(run(*wrong, status=3).stdout)
    assert (answer["name"], answer["accepted"], answer["threshold"]) == ("ada", False, 0.5)
    assert json.loads(run(*wrong, "--threshold", -1).stdout)["accepted"]

    asking = ("ear", "identify", "g.db", "people/ada/3.png", "people/eve/0.png", *MODEL)
    known, unknown = run(*asking).stdout.splitlines()
    assert "accepted as ada" in known and "unknown" in unknown and "ada" not in unknown
    lines = [json.loads(x) for x in run(*asking, "--json", "-k", 5).stdout.splitlines()]
    assert [(x["name"], len(x["matches"])) for x in lines] == [("ada", 2), (None, 2)]

    Path("blocks.onnx").unlink()
    run("ear", "remove", "g.db", "ada")
    listed = json.loads(run("ear", "list", "g.db", "--json").stdout)
    assert listed == {"model": "blocks", "people": [{"name": "bob", "images": 4}]}
    assert "nobody named 'ada'" in run("ear", "remove", "g.db", "ada", status=1).stderr


def test_a_gallery_brings_its_own_model_and_refuses_others():
    run("ear", "enroll", "g.db", "ada", "people/ada", *MODEL)
    asking = ("ear", "verify", "g.db", "ada", "people/ada/0.png")
    assert "name it with --model" in run(*asking, status=1).stderr
    run("models", "add", "blocks.toml")
    run(*asking)
    run(*asking, "--backend", "onnxruntime")
    run("pack", "blocks", "--calibrate", "people", "--precision", "int8", "--output", "int8.esb")
    run(*asking, "--model", "int8.esb", "--precision", "int8")
    save_model("other", 1)
    assert "with the weights blocks" in run(*asking, "-m", "other.toml", status=1).stderr


def test_bad_images_are_named_and_never_matched():
    Path("cut.png").write_bytes(Path("people/ada/0.png").read_bytes()[:900])
    bad = ("blank.png", "tiny.png", "cut.png")
    run("ear", "enroll", "g.db", "ada", *bad, *MODEL, status=1)
    assert not Path("g.db").exists()
    for command in (("enroll", "g.db", "ada"), ("identify", "g.db")):
        result = run("ear", *command, *bad, "people/ada/0.png", *MODEL, status=1)
        assert all(name in result.stderr for name in bad)
        assert len(result.stdout.splitlines()) == 1
    assert run("ear", "verify", "g.db", "ada", "blank.png", *MODEL, status=1).stdout == ""

    gallery = es.Gallery("g.db", es.EarRecognizer("blocks.toml"))
    with pytest.raises(es.ImageError):
        gallery.enroll("bob", ["people/bob/0.png", "blank.png"])
    assert gallery.people() == {"ada": 1}
    rgb = np.asarray(Image.open("people/ada/0.png"))
    assert gallery.verify("ada", rgb, pixel_format="rgb").score == pytest.approx(1)


@pytest.mark.parametrize(
    "words", [("list",), ("remove", "a"), ("identify", "people"), ("verify", "a", "blank.png")]
)
def test_only_enrolment_creates_a_gallery(words):
    assert "no such gallery" in run("ear", words[0], "g.db", *words[1:], status=1).stderr
    assert not Path("g.db").exists()


def test_eval_with_groups_and_a_plot():
    shutil.copy("people/eve/0.png", "people/ada/mislabelled.png")
    Path("groups.csv").write_text("person,group\nada,_a $1$\nbob,_a $1$\neve,b\nkim,b\n")
    paths = sorted(Path("people").glob("*/*"))
    rows = es.EarRecognizer("blocks.toml").embed(paths)
    expected = uerc_scores(rows, [x.parent.name for x in paths])
    shutil.copy("blank.png", "people/kim")

    command = ("eval", "ears", "people", "--groups", "groups.csv", *MODEL)
    result = run(*command, "--json", "--plot", "roc.svg", status=1)
    report = json.loads(result.stdout)
    assert "blank.png" in result.stderr and report["images_left_out"] == 1
    for key in ("people", "images", "eer", "auc", "rank1", "fnmr_at_1pct_fmr", "pooled_eer"):
        assert report[key] == pytest.approx(getattr(expected, key))
    assert {name: x["images"] for name, x in report["groups"].items()} == {"_a $1$": 9, "b": 8}
    assert "_a $1$" in Path("roc.svg").read_text()

    Path("people/kim/blank.png").unlink()
    printed = run(*command).stdout
    assert f"{expected.eer:.4f}" in printed and f"EERs: {report['gini']:.4f}" in printed
    assert "overwritten" in run(*command, "--plot", "people/ada/0.png", status=1).stderr


def test_the_benchmark_of_strangers_counts_them():
    shutil.copytree("people/ada", "people/twin")
    script = runpy.run_path(str(ROOT / "benchmarks/ear_strangers.py"))["main"]
    printed = run("people", "--people", 1, "--images", 2, "--trials", 5, *MODEL, command=script)
    # In two trials of five, one stranger in four is the member's twin.
    assert printed.stdout.split()[-3:] == ["10.00%", "0.00%", "0.00%"]
