"""`edgesight ear` and `edgesight eval ears`, on a toy model and people made of coloured blocks."""

import importlib
import json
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
from edgesight.evaluate.ears.fitting import fit_matching, matching_toml
from PIL import Image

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
    assert (answer["name"], answer["accepted"]) == ("ada", False)
    assert answer["score"] < 0.5 < answer["threshold"]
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
    run("pack", "blocks", "--calibrate", "people", "--output", "int8.esb")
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


@pytest.mark.parametrize("words", ["people/ada/*", "people/*", "*.png", "*/"])
def test_a_forgotten_name_is_refused(words):
    Path("more").mkdir()
    expanded = sorted(Path().glob(words))
    result = run("ear", "enroll", "g.db", *expanded, *MODEL, status=1)
    assert "give the person's name first" in result.stderr and not Path("g.db").exists()


def test_a_person_may_share_their_folders_name(monkeypatch):
    monkeypatch.chdir("people")
    for inputs in ("ada", "ada/0.png"):
        run("ear", "enroll", "g.db", "ada", inputs, "--model", "../blocks.toml")
    assert es.Gallery("g.db").people() == {"ada": 5}


def test_eval_reports_what_default_galleries_do():
    shutil.copytree("people/ada", "people/twin")
    report = json.loads(run("eval", "ears", "people", "--json", *MODEL).stdout)
    assert [(x["people"], x["images"]) for x in report["galleries"]] == [(1, 3), (4, 3), (1, 1)]
    # For two people of five, one stranger in four is their twin.
    verified = report["galleries"][0]
    assert (verified["strangers_accepted"], verified["members_missed"]) == (0.1, 0)
    assert "10.00%" in run("eval", "ears", "people", *MODEL).stdout


def test_eval_measures_the_curve_that_a_model_lacks():
    manifest = Path("blocks.toml")
    manifest.write_text(manifest.read_text().partition("false_match_curve")[0])
    run("ear", "enroll", "g.db", "ada", "people/ada", *MODEL)
    asking = ("ear", "verify", "g.db", "ada", "people/ada/0.png", *MODEL)
    assert "edgesight eval ears" in run(*asking, status=1).stderr
    line = run("eval", "ears", "people", *MODEL).stdout.splitlines()[-1]
    manifest.write_text(manifest.read_text() + line)
    run(*asking)


def test_fitted_matching_data_is_packed_and_refuses_dark_images():
    crops = [Image.open(x) for x in sorted(Path("people").glob("*/*"))]
    table = matching_toml(fit_matching(es.EarRecognizer("blocks.toml"), crops))
    Path("blocks.toml").write_text(Path("blocks.toml").read_text() + table)
    run("pack", "blocks.toml", "--output", "blocks.esb")
    crops[0].point(lambda level: level // 8).save("dark.png")
    for model in ("blocks.toml", "blocks.esb"):
        result = run("ear", "enroll", "g.db", "a", "people/ada", "dark.png", "-m", model, status=1)
        assert "4 of 5" in result.stdout and "dark.png: the image cannot be judged" in result.stderr
    run("ear", "verify", "g.db", "a", "people/ada/0.png", *MODEL, "--backend", "onnxruntime")


def test_the_benchmark_of_gallery_errors_counts_strangers(monkeypatch):
    shutil.copytree("people/ada", "people/twin")
    benchmark = importlib.import_module("benchmarks.ears.gallery_errors")
    monkeypatch.setattr(benchmark, "CAMERAS", {"Gray": benchmark.CAMERAS["Gray"]})
    assert "| people | 3 | 10.00% |" in run("people", *MODEL, command=benchmark.main).stdout
