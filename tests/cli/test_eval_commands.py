import json
import shutil

import numpy as np
import pytest
from edgesight.evaluate.plots import Panel, save_plot
from edgesight.evaluate.runs import Trial
from edgesight.media.images import find_images

MODEL = ("-m", "ulfg-slim-320")


@pytest.fixture
def sets(data, weights, tmp_path):
    """Each set's labels, with a few of its images."""
    for labels in ("wider/ground_truth", "fddb/FDDB-folds"):
        for image in list(find_images([(data / labels).parent]))[::50]:
            copy = tmp_path / image.relative_to(data)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(image, copy)
        (tmp_path / labels).symlink_to(data / labels)
    return tmp_path


@pytest.mark.parametrize(("name", "figure"), [("wider", "ap"), ("fddb", "rate_at_1000")])
def test_saved_results_score_the_same(name, figure, sets, run, report):
    command = ("eval", name, sets / name)
    ran = report(*command, *MODEL, "--save-results", sets / "out", "--plot", sets / "curves.svg")
    assert min(ran[figure].values()) > 0.2
    assert report(*command, "--results", sets / "out")[figure] == pytest.approx(ran[figure])
    assert "ulfg-slim-320 on 6" in (sets / "curves.svg").read_text()
    printed = run(*command, "--results", sets / "out").stdout
    assert all(f"{x:.4f}" in printed for x in ran[figure].values())

    assert "not empty" in run(*command, *MODEL, "--save-results", sets / "out").stderr
    assert "takes no --flip" in run(*command, "--results", sets / "out", "--flip").stderr
    assert "none of the images" in run(*command, "--results", sets / name).stderr


def test_images_without_results_count_as_missed(sets, run, report):
    ran = report("eval", "wider", sets / "wider", *MODEL, "--save-results", sets / "out")
    shutil.rmtree(sets / "wider/WIDER_val")
    result = run("eval", "wider", sets / "wider", "--results", sets / "out", "--json")
    assert result.exit_code == 1 and "3,220 of 3,226 images have no results" in result.stderr
    assert json.loads(result.stdout)["ap"]["hard"] < ran["ap"]["hard"] / 10


@pytest.mark.parametrize("name", ["wider", "fddb"])
def test_a_damaged_image_is_named_and_the_rest_are_scored(name, sets, run):
    damaged = next(find_images([sets / name]))
    damaged.write_bytes(damaged.read_bytes()[:2000])
    result = run("eval", name, sets / name, *MODEL, "--json")
    assert result.exit_code == 1 and damaged.name in result.stderr
    assert (json.loads(result.stdout)["images"], json.loads(result.stdout)["unscored"]) == (6, 1)


def test_each_stage_is_what_those_scales_give_alone(sets, run, report):
    command = ("eval", "wider", sets / "wider", *MODEL)
    options = ("--scale", 1, "--scale", 2, "--flip")
    stages = report(*command, *options)["stages"]
    assert [stage["adds"] for stage in stages] == ["x1", "x2", "flip"]
    for stage, end in zip(stages, (2, 4), strict=False):
        alone = report(*command, *options[:end])
        assert (stage["ap"], stage["flops"]) == (alone["ap"], alone["flops"])
    passes = [report("flops", MODEL[1], "--size", x)["flops"] for x in ("320x240", "640x480")]
    assert [x["flops"]["mean"] for x in stages] == [passes[0], sum(passes), 2 * sum(passes)]
    assert f"+{sum(passes) / 1e6:,.0f}" in run(*command, *options).stdout


def test_stages_end_in_the_detectors_own_result(photo, weights):
    trial = Trial("yunet-s", scales=(0.5, 1), flip=True, size="auto")
    stages = trial.detect(photo[..., ::-1])
    for found, changes in zip(stages, ({"scales": [0.5]}, {}, {"flip": True}), strict=True):
        expected = trial.detector.replace(**{"flip": False} | changes).detect(photo)
        assert len(expected)
        np.testing.assert_array_equal(found.regions, expected.xyxy)


def test_a_pixel_budget_bounds_the_cost(sets, report):
    ran = report("eval", "wider", sets / "wider", "-m", "yunet-s", "--max-pixels", 256 * 192)
    bound = report("flops", "yunet-s", "--size", "256x192")["flops"]
    assert 0.7 * bound < ran["flops"]["mean"] <= ran["flops"]["largest"] <= bound


def test_the_comparison_repeats_the_single_commands(sets, run, report):
    command = ("eval", "models", sets / "wider", "-m", "yunet-s", *MODEL)
    rows = report(*command, "--plot", sets / "cost.svg")["models"]
    assert [row["model"] for row in rows] == ["ulfg-slim-320", "yunet-s"]
    for row in rows:
        assert row["ap"] == report("eval", "wider", sets / "wider", "-m", row["model"])["ap"]
        assert row["params"] == report("flops", row["model"])["params"]
        assert row["model"] in (sets / "cost.svg").read_text()
    assert "| .887 / .871 / .768 |" in run(*command, "--every", 6, "--markdown").stdout


def test_names_in_a_plot_stay_text(tmp_path):
    names = ("$\\broken$", "_first")
    save_plot(tmp_path / "a.svg", [Panel("", "", "", dict.fromkeys(names, ([0, 1], [0, 1])))])
    assert all(f">{name}<" in (tmp_path / "a.svg").read_text() for name in names)


def test_a_plot_that_cannot_be_saved_is_refused_first(tmp_path, run):
    assert "must end in" in run("eval", "wider", tmp_path, "--plot", "curves.txt").stderr
