import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

pytest.importorskip("torch")
pytest.importorskip("cv2")

import edgesight as es
import torch
from edgesight.cli import main
from edgesight.tools.train import loop
from edgesight.tools.train.ear import run
from edgesight.tools.train.ear.crops import read_crop
from edgesight.tools.train.ear.grow import narrow_network
from edgesight.tools.train.ear.network import EdgeEar
from edgesight.tools.train.ear.people import embed, split_people
from edgesight.tools.train.ear.start import load_model

PHASES = ["--prelude", 32, 2, "--epochs", 1]


@pytest.fixture(scope="module")
def ears(tmp_path_factory):
    """Five people, each a coarse pattern with noise on it."""
    folder, random = tmp_path_factory.mktemp("ears"), np.random.default_rng(0)
    for person in range(5):
        (folder / f"p{person}").mkdir()
        pattern = random.uniform(30, 220, (6, 4, 3))
        for n in range(2):
            pixels = (pattern + random.uniform(-20, 20, pattern.shape)).astype(np.uint8)
            Image.fromarray(pixels).resize((40, 60)).save(folder / f"p{person}/{n}.png")
    return folder


def train(folder, output, *options):
    arguments = [folder, "--output", output, "--batch-size", 3, *options]
    return CliRunner().invoke(main, ["train", "ear", *map(str, arguments)])


@pytest.fixture(scope="module")
def trained(ears, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    result = train(ears, output, *PHASES)
    assert result.exit_code == 0, result.output
    assert result.stdout == f"{output / 'ear.toml'}\n"
    assert "2 validation people is rough" in result.stderr
    return output


@pytest.fixture
def exported(monkeypatch):
    """The networks that runs end with. Exporting takes longer than these runs."""
    networks = []
    monkeypatch.setattr(run, "export", lambda network, *_: networks.append(network))
    return networks


def network_of(output):
    network = EdgeEar()
    load_model(network, str(output / "ear.toml"))
    return network


def test_the_recogniser_loads_the_result_and_agrees_with_torch(ears, trained):
    recogniser = es.EarRecognizer(trained / "ear.toml", backend="onnxruntime")
    assert 0.01 in dict(recogniser.false_match_curve)
    crop = ears / "p0/0.png"
    expected = embed(network_of(trained), [read_crop(crop).plain(128)], torch.device("cpu"))[0]
    assert recogniser.embed(crop) @ (expected / expected.norm()).numpy() > 0.999


@pytest.mark.parametrize("saves", [3, 5])
def test_an_interrupted_run_resumes_exactly(ears, trained, tmp_path, monkeypatch, exported, saves):
    save, left = loop.Checkpoint.save, iter(range(saves - 1, -9, -1))

    def save_and_stop(*arguments):
        save(*arguments)
        if next(left) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop.Checkpoint, "save", save_and_stop)
    assert train(ears, tmp_path, *PHASES).exit_code == 1
    assert train(ears, tmp_path, *PHASES).exit_code == 0
    expected = network_of(trained).state_dict()
    torch.testing.assert_close(exported[0].state_dict(), expected, rtol=0, atol=0)


def test_other_settings_or_images_do_not_resume(ears, trained, tmp_path):
    before = (trained / "checkpoint-2.pt").read_bytes()
    assert "{'seed': 0}" in train(ears, trained, *PHASES, "--seed", 1).stderr
    assert "other settings" in train(ears, trained, "--prelude", 32, 3).stderr
    shutil.copytree(ears, tmp_path / "ears")
    shutil.copy(ears / "p0/0.png", tmp_path / "ears/p0/2.png")
    assert "'images'" in train(tmp_path / "ears", trained, *PHASES).stderr
    assert (trained / "checkpoint-2.pt").read_bytes() == before


def test_fine_tuning_starts_from_the_model(ears, trained, tmp_path, exported):
    result = train(ears, tmp_path, "--init", trained / "ear.toml", "--epochs", 0.5)
    assert "before training" in result.stderr
    start, end = network_of(trained).state_dict(), exported[0].state_dict()
    assert 0 < max((end[name] - start[name]).abs().max() for name in start) < 1e-3


def test_a_run_from_imagenet_weights(ears, tmp_path, exported):
    """The file has our names, which pass the renaming as they are, but full matrices."""
    save_file = pytest.importorskip("safetensors.torch").save_file
    torch.manual_seed(1)
    state = narrow_network().state_dict()
    for name in [x.removesuffix(".down.weight") for x in state if x.endswith(".down.weight")]:
        state[f"{name}.weight"] = state.pop(f"{name}.up.weight") @ state.pop(f"{name}.down.weight")
        state[f"{name}.bias"] = state.pop(f"{name}.up.bias")
    save_file(state, tmp_path / "start.safetensors")

    options = ["--init", tmp_path / "start.safetensors", "--learning-rate", 1e-9]
    assert train(ears, tmp_path, *options, "--prelude", 32, 0.5, "--epochs", 0.5).exit_code == 0
    block, name = exported[0].stage(3).blocks[0], "stages.3.blocks.0"
    kept = [*range(42), *range(48, 90), *range(96, 138), *range(144, 186)]
    torch.testing.assert_close(block.depthwise.weight[kept], state[f"{name}.depthwise.weight"])
    torch.testing.assert_close(block.mlp.scale[kept], state[f"{name}.mlp.scale"] / 4)


def test_the_papers_recipe_takes_its_ablations(ears, tmp_path, exported):
    options = ["--loss", "arcface", "--label-smoothing", 0, "--edgeface-gamma", 0.6]
    assert train(ears, tmp_path, "--recipe", "paper", "--epochs", 0.5, *options).exit_code == 0
    assert sum(weight.numel() for weight in exported[0].parameters()) == 1_770_492
    state = torch.load(tmp_path / "checkpoint-1.pt")
    wanted = {"loss": "arcface", "label_smoothing": 0, "learning_rate": 3e-3}
    assert wanted.items() <= state["recipe"].items()
    assert len(state["optimisers"]) == 1


def test_validation_people_are_held_out_and_bad_files_are_named(ears, tmp_path, capsys):
    shutil.copytree(ears, tmp_path / "ears")
    (tmp_path / "ears/p0/cut.jpg").write_bytes(b"\xff\xd8")
    training, validation = split_people(tmp_path / "ears", None)
    assert "cut.jpg" in capsys.readouterr().err
    assert [crop.path.parent.name for crop in validation.crops] == ["p1", "p1", "p3", "p3"]
    assert {crop.path.parent.name for crop in training.crops} == {"p0", "p2", "p4"}
    assert training.labels.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--validation-people", 4], "at least 2 to train on"),
        (["--prelude", 48, 1], "multiple of 32"),
        (["--prelude", 32, 1, "--init", "edgeear-earvn"], "cannot start from a model"),
        (["--init", "missing.safetensors"], "missing.safetensors"),
        (["--init", "yunet-n"], "face"),
        (["--epochs", "nan"], "not a positive number"),
        (["--device", "nonsense"], "cannot train on"),
    ],
)
def test_bad_options_are_refused(ears, tmp_path, options, message):
    result = train(ears, tmp_path, *options)
    assert result.exit_code != 0 and message in result.stderr
    assert not list(tmp_path.iterdir())
