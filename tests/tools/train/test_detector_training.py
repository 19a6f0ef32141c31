"""The loss, the loop, the export and the command."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner, Result

pytest.importorskip("torch")
pytest.importorskip("cv2")

import edgesight as es
import torch
from edgesight.cli import main
from edgesight.media.images import SAMPLE_PHOTO, read_image
from edgesight.tools.train.detector import loop
from edgesight.tools.train.detector.export import export
from edgesight.tools.train.detector.faces import Faces
from edgesight.tools.train.detector.hints import Hints
from edgesight.tools.train.detector.loss import detection_losses
from edgesight.tools.train.detector.network import Nano
from edgesight.tools.train.detector.review import review
from edgesight.tools.train.detector.targets import make_targets
from edgesight.tools.train.loop import Checkpoint
from edgesight.tools.train.muon import orthogonalise
from edgesight.tools.train.weights import load_weights

WEIGHTS = Path(__file__).parents[3] / "training/nano/weights.npz"
SAMPLE_FACE = [178, 66, 270, 177]


@pytest.fixture
def images(tmp_path: Path) -> Path:
    (tmp_path / "images").mkdir()
    shutil.copy(SAMPLE_PHOTO, tmp_path / "images/a.jpg")
    return tmp_path / "images"


def train(output: Path, *options: object) -> Result:
    arguments = [output, "--teacher", "nano", "--steps", 3, "--batch-size", 1, *options]
    return CliRunner().invoke(main, ["train", "detector", *map(str, arguments)])


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_orthogonalise_evens_out_singular_values(shape: tuple[int, int]) -> None:
    matrix = 100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < values.min() <= values.max() < 1.25


def test_the_rate_warms_up_holds_and_anneals() -> None:
    recipe = loop.DetectorRecipe(steps=10_000, batch_size=1, learning_rate=1.0, seed=0)
    rates = [recipe.rate_at(step) for step in (0, 1000, 6000, 9999)]
    assert rates == pytest.approx([0.005, 1, 0.5, 0], abs=1e-3)


def test_a_batch_without_faces_teaches_only_the_score() -> None:
    empty = Faces.of_boxes(np.empty((0, 4)))
    levels = [torch.zeros(1, 15, side, side) for side in (8, 4, 2)]
    losses, _ = detection_losses(levels, make_targets([empty], 64))
    assert losses["score"] > 0
    assert losses["box"] == losses["landmarks"] == 0


def test_what_the_loss_teaches_is_what_the_detector_decodes(tmp_path: Path) -> None:
    bgr = read_image(SAMPLE_PHOTO)[::8, ::8, ::-1].copy()
    landmarks = np.array([[[25.0, 13], [31, 13], [28, 16], [26, 18], [30, 18]]])
    face = Faces(np.array([[20.0, 6, 36, 26]]), landmarks, np.zeros(1, bool), np.ones(1, bool))
    targets = make_targets([face], 64)
    pixels = torch.as_tensor(bgr).float().permute(2, 0, 1)[None]
    network = Nano().eval()
    load_weights(network, WEIGHTS)
    optimiser = torch.optim.Adam(network.parameters(), 0.002)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, total_iters=80)
    for _ in range(80):
        optimiser.zero_grad()
        sum(detection_losses(network(pixels), targets)[0].values()).backward()
        optimiser.step()
        schedule.step()
    export(network, tmp_path / "one.toml")
    found = es.Detector(tmp_path / "one.toml", precision="fp32", size="published").detect(bgr)
    np.testing.assert_allclose(found.xyxy[0], face.xyxy[0], atol=1)
    np.testing.assert_allclose(found.landmarks[0], landmarks[0], atol=1)


def test_review_tells_duplicates_from_false_and_missed_faces() -> None:
    faces = Faces.of_boxes(np.array([[4.0, 4, 20, 20], [36, 36, 52, 52]]))
    targets = make_targets([faces], 64)
    scores, cells = np.full(84, 0.01, np.float32), np.zeros((84, 15), np.float32)
    best, duplicate, false = 9, 11, 48
    scores[[best, duplicate, false]] = 0.9
    cells[duplicate, 1:5] = -1.5, 0.5, np.log(2), np.log(2)
    judged = review(scores, cells, np.full(len(targets.positives), 0.8), targets)
    assert judged.wanted_scores[[best, duplicate, false]] == pytest.approx([0.8, 0.75, 0])
    assert judged.false_faces[0].xyxy.tolist() == [[-4, 44, 4, 52]]
    assert judged.missed_faces[0].xyxy.tolist() == [[36, 36, 52, 52]]


def test_hints_can_be_predicted_from_a_trained_network_and_not_from_misplaced_cells(
    weights,
) -> None:
    bgr = read_image(SAMPLE_PHOTO)[:256, 96:352, ::-1].copy()
    network = Nano().eval().requires_grad_(False)
    load_weights(network, WEIGHTS)
    features = network.features(torch.as_tensor(bgr).float().permute(2, 0, 1)[None])

    def fitted_loss(given: list[torch.Tensor]) -> float:
        hints = Hints("yunet-n")
        optimiser = torch.optim.Adam(hints.parameters(), 0.01)
        for step in range(40):
            optimiser.zero_grad()
            (loss := hints([bgr], given, network.predict(features), [step])).backward()
            optimiser.step()
        return loss.item()

    assert fitted_loss(features) < 0.9 * fitted_loss([x.transpose(2, 3) for x in features])


def test_the_shipped_model_is_the_export_of_the_committed_weights(tmp_path: Path) -> None:
    network = Nano()
    load_weights(network, WEIGHTS)
    export(network, tmp_path / "again.toml")
    again, shipped = (
        es.Detector(model, precision="fp32").detect(SAMPLE_PHOTO)
        for model in (tmp_path / "again.toml", "nano")
    )
    np.testing.assert_allclose(again.xyxy, shipped.xyxy, atol=0.01)
    np.testing.assert_allclose(shipped.xyxy, [SAMPLE_FACE], atol=15)


def test_an_interrupted_run_ends_as_an_unbroken_one(
    images: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # The third step then shows the first one's mistakes.
    monkeypatch.setattr("edgesight.tools.train.detector.mosaics.BLOCK", 1)
    monkeypatch.setattr("edgesight.tools.train.detector.review.MISSED_SCORE", 1)
    (images / "broken.jpg").write_text("not an image")
    whole = train(tmp_path / "whole", "--unlabelled", images)
    assert whole.exit_code == 0, whole.output
    assert "broken.jpg" in whole.output

    save, saved_steps = Checkpoint.save, []

    def save_and_stop(checkpoint: Checkpoint, step: int, *state: object) -> None:
        save(checkpoint, step, *state)
        saved_steps.append(step)
        if step == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr("edgesight.tools.train.loop.CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    assert train(tmp_path / "parts", "--unlabelled", images).exit_code == 1
    resumed = train(tmp_path / "parts", "--unlabelled", images)
    assert saved_steps == [1, 2, 3]
    assert "labelling" not in resumed.output
    first, second = ((tmp_path / run / "detector.onnx").read_bytes() for run in ("whole", "parts"))
    assert first == second

    changed = train(tmp_path / "parts", "--unlabelled", images, "--seed", 1)
    assert "a run with other settings" in changed.output


def test_fine_tuning_on_labels_keeps_what_was_learnt(images: Path, tmp_path: Path) -> None:
    labels = tmp_path / "labels.txt"
    labels.write_text("a.jpg\n1\n178 66 92 111\n")
    options = ("--labelled", images, labels, "--init", WEIGHTS, "--learning-rate", 1e-5)
    result = train(tmp_path / "run", *options)
    assert result.exit_code == 0, result.output
    found = es.Detector(result.stdout.splitlines()[-1], precision="fp32").detect(SAMPLE_PHOTO)
    np.testing.assert_allclose(found.xyxy[0], SAMPLE_FACE, atol=15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give images with --labelled or --unlabelled"),
        ("--unlabelled empty", "no readable image"),
        ("--labelled empty no-faces.txt", "lacks 1 of the 1 images"),
        ("--labelled images no-faces.txt", "a single face"),
        ("--unlabelled images --share 1 --share 2", "once for each of the 1 folders"),
        ("--unlabelled images --learning-rate nan", "not a positive number"),
        ("--unlabelled images --init no-faces.txt", "not the .npz weights"),
        ("--unlabelled images --device abacus", "cannot train on 'abacus'"),
    ],
)
def test_bad_input_gets_a_clear_error(
    images: Path, monkeypatch: pytest.MonkeyPatch, options: str, message: str
) -> None:
    monkeypatch.chdir(images.parent)
    Path("empty").mkdir()
    Path("no-faces.txt").write_text("a.jpg\n0\n")
    result = train(Path("run"), *options.split())
    assert result.exit_code != 0
    assert message in result.output
