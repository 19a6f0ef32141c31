"""Labels, crops and targets: what the detector is shown must be where its labels say."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("torch")
pytest.importorskip("cv2")

import cv2
from edgesight.core.errors import DataError
from edgesight.tools.train.detector import photos
from edgesight.tools.train.detector.crops import move_faces
from edgesight.tools.train.detector.faces import Faces
from edgesight.tools.train.detector.label_file import read_label_file
from edgesight.tools.train.detector.mosaics import BLOCK, Mosaics
from edgesight.tools.train.detector.sources import merge_labels
from edgesight.tools.train.detector.targets import cell_grid, make_targets


def faces_at(*boxes: tuple[float, ...], ignored: bool = False) -> Faces:
    """Faces whose landmarks are two top corners, the centre and two bottom corners, inset."""
    xyxy = np.array(boxes, float).reshape(-1, 4)
    layout = np.array([[0.3, 0.3], [0.7, 0.3], [0.5, 0.5], [0.3, 0.7], [0.7, 0.7]])
    landmarks = xyxy[:, None, :2] + layout * (xyxy[:, None, 2:] - xyxy[:, None, :2])
    return Faces(xyxy, landmarks, np.full(len(xyxy), ignored), np.ones(len(xyxy), bool))


@pytest.fixture
def plain_crops(monkeypatch: pytest.MonkeyPatch) -> None:
    """No drills, and no change of light."""
    monkeypatch.setattr("edgesight.tools.train.detector.mosaics.FIRST_DRILL_CHANCE", 0)
    monkeypatch.setattr("edgesight.tools.train.detector.mosaics.relight", lambda _, rgb, *__: rgb)


@pytest.fixture
def square_photo(tmp_path: Path) -> photos.Photo:
    """A white square on black, labelled as a face."""
    pixels = np.zeros((300, 400, 3), np.uint8)
    pixels[100:180, 240:320] = 255
    Image.fromarray(pixels).save(tmp_path / "square.png")
    return photos.Photo(tmp_path / "square.png", faces_at((240, 100, 320, 180)))


def test_label_file_reads_both_forms_of_empty_and_the_invalid_flag(tmp_path: Path) -> None:
    path = tmp_path / "labels.txt"
    path.write_text(
        "a.jpg\n0\n0 0 0 0 0 0 0 0 0 0\nb.jpg\n0\n\nmy dir/c.jpg\n3\n"
        "1 2 30 40\n5 5 9 9 0 0 0 1 0 0\n5 5 0 9\n"
    )
    labels = read_label_file(path)
    assert {name: len(x) for name, x in labels.items()} == {
        "a.jpg": 0,
        "b.jpg": 0,
        "my dir/c.jpg": 3,
    }
    assert labels["my dir/c.jpg"].xyxy[0].tolist() == [1, 2, 31, 42]
    assert labels["my dir/c.jpg"].ignored.tolist() == [False, True, True]


def test_label_file_keeps_landmarks_and_every_listing_of_an_image(tmp_path: Path) -> None:
    path, attributes = tmp_path / "labels.txt", " 0" * 6
    path.write_text(
        f"a.jpg\n1\n1 2 30 40{attributes} 0 1 2 3 4 5 6 7 8 9\nb.jpg\n0\n"
        f"./a.jpg\n1\n5 5 9 9{attributes}{' -1' * 10}\n"
    )
    faces = read_label_file(path)["a.jpg"]
    assert faces.xyxy.tolist() == [[1, 2, 31, 42], [5, 5, 14, 14]]
    assert faces.landmarks[0].ravel().tolist() == list(range(10))
    assert np.isnan(faces.landmarks[1]).all()


@pytest.mark.parametrize("faces", ["", "two", "-1", "2\n1 2 3 4", "1\n1 2 3", "1\n1 2 3 nan"])
def test_bad_labels_name_their_image(tmp_path: Path, faces: str) -> None:
    path = tmp_path / "labels.txt"
    path.write_text(f"a.jpg\n{faces}\n")
    with pytest.raises(DataError, match=r"labels\.txt: bad labels for 'a\.jpg'"):
        read_label_file(path)


def test_given_boxes_stand_and_the_teacher_fills_in() -> None:
    given = Faces.of_boxes(np.array([[0.0, 0, 80, 80], [200, 0, 280, 80]]))
    taught = faces_at((1, 1, 41, 41), (300, 300, 340, 340))
    merged = merge_labels(given, taught, scale=0.5)
    assert merged.xyxy.tolist() == [[0, 0, 40, 40], [100, 0, 140, 40], [300, 300, 340, 340]]
    assert merged.ignored.tolist() == [False, False, True]
    assert merged.clear.tolist() == [True, False, True]
    assert np.array_equal(merged.landmarks[0], taught.landmarks[0])
    assert np.isnan(merged.landmarks[1]).all()
    marked = faces_at((0, 0, 80, 80))
    assert np.array_equal(merge_labels(marked, taught, 0.5).landmarks[0], marked.landmarks[0] / 2)
    assert len(merge_labels(faces_at(), taught, scale=1)) == 0


def test_large_photos_are_shrunk(
    square_photo: photos.Photo, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(photos, "MAX_PIXELS", 150 * 200)
    pixels, scale = photos.read_photo(square_photo.path)
    assert (pixels.shape, scale) == ((150, 200, 3), 0.5)


def test_mosaic_labels_lie_on_their_pixels(square_photo: photos.Photo, plain_crops) -> None:
    mosaics = Mosaics([square_photo], np.ones(1), seed=0)
    offsets = []
    for index in [*range(14), *range(BLOCK, BLOCK + 14)]:
        pixels, faces = mosaics[index][:2]
        faces = faces[~faces.ignored]
        eyes, side = (faces.landmarks[:, n] - faces.landmarks[:, 0] for n in (1, 3))
        assert (eyes[:, 0] * side[:, 1] > eyes[:, 1] * side[:, 0]).all()  # never a mirror image
        for box, centre in zip(faces.xyxy.round().astype(int), faces.centres, strict=True):
            rows, columns = np.nonzero(pixels[box[1] : box[3], box[0] : box[2], 1] > 70)
            assert len(rows) > 0.6 * np.prod(box[2:] - box[:2])
            offsets.append(box[:2] + np.mean([columns, rows], axis=1) + 0.5 - centre)
    assert len(offsets) > 100
    assert np.median(np.abs(offsets)) < 0.3


def test_scenes_show_most_of_a_photo(square_photo: photos.Photo, plain_crops) -> None:
    mosaics = Mosaics([square_photo], np.ones(1), seed=0)
    crops = [crop for index in range(12) for crop in mosaics[index].crops]
    seen = [min((crop.side / crop.view.zoom) ** 2 / (300 * 400), 1) for crop in crops]
    assert np.average(np.greater(seen, 0.3), weights=[crop.side**2 for crop in crops]) > 0.5


def test_a_mosaic_depends_only_on_seed_and_index(square_photo: photos.Photo) -> None:
    used, fresh, other = (Mosaics([square_photo], np.ones(1), seed) for seed in (0, 0, 1))
    assert not np.array_equal(used[0][0], used[1][0])
    assert np.array_equal(used[2][0], fresh[2][0])
    assert not np.array_equal(used[2][0], other[2][0])


def test_a_quarter_turn_swaps_a_boxs_sides() -> None:
    turned = move_faces(faces_at((20, 10, 40, 50)), np.array([[0.0, -1, 64], [1, 0, 0]]), 0, 0, 64)
    assert turned.xyxy.tolist() == [[14, 20, 54, 40]]


def test_a_run_begins_with_many_turned_faces(square_photo: photos.Photo) -> None:
    mosaics = Mosaics([square_photo], np.ones(1), seed=0)
    faces = Faces.concatenate([mosaics[index].faces for index in range(12)])
    across, down = np.abs(faces.landmarks[:, 1] - faces.landmarks[:, 0]).T
    assert np.mean(down > across) > 0.25


def test_faces_cut_by_a_crop_are_clipped_ignored_or_dropped() -> None:
    faces = faces_at((50, 0, 70, 20), (58, 20, 78, 40), (62, 40, 82, 60))
    moved = move_faces(faces, np.eye(2, 3), left=64, top=0, side=64)
    assert moved.xyxy.tolist() == [[114, 0, 128, 20], [122, 20, 128, 40]]
    assert moved.ignored.tolist() == [False, True]


@pytest.mark.parametrize(
    ("size", "strides"), [(6, {8}), (32, {8, 16}), (64, {16}), (96, {16, 32}), (250, {32})]
)
def test_every_face_is_learnt_by_the_levels_for_its_size(size: int, strides: set[int]) -> None:
    # Centred on a corner of the cells, as far from their centres as a face can be.
    box = (128 - size / 2,) * 2 + (128 + size / 2,) * 2
    targets = make_targets([faces_at(), faces_at(box)], side=256)
    corners, found = targets.grid_at(targets.positives)
    assert set(found[:, 0]) == strides and not len(targets.ignored)
    assert (targets.positives >= len(cell_grid(256))).all()
    assert (np.abs(corners + found / 2 - 128) <= 1.5 * found).all()

    ignoring = make_targets([faces_at(), faces_at(box, ignored=True)], side=256)
    assert np.array_equal(ignoring.ignored, targets.positives) and not len(ignoring.positives)


def test_a_mistake_is_shown_again_in_later_blocks(tmp_path: Path, plain_crops) -> None:
    """The photo is black but for one dot, which stands for a false face."""
    pixels = np.zeros((1200, 1200, 3), np.uint8)
    pixels[590:610, 690:710] = 255
    Image.fromarray(pixels).save(tmp_path / "dot.png")
    dot = photos.Photo(tmp_path / "dot.png", faces_at((690, 590, 710, 610)))
    labelled = Mosaics([dot], np.ones(1), seed=0)

    mosaics = Mosaics([photos.Photo(dot.path, faces_at())], np.ones(1), seed=0)

    def dots() -> int:
        mosaics._mosaic.cache_clear()
        mosaics._window.cache_clear()
        images = [mosaics[2 * BLOCK + n].pixels[..., 1] > 70 for n in range(40)]
        return sum(cv2.connectedComponents(image.astype(np.uint8))[0] - 1 for image in images)

    by_chance = dots()
    for shown in (labelled[n] for n in range(6)):
        mosaics.note_mistakes(shown, shown.faces[~shown.faces.ignored], faces_at())
    noted = mosaics.mistakes.before(BLOCK, [0])
    assert len(noted) > 3 and not len(mosaics.mistakes.before(0, [0]))
    assert np.median(np.abs(noted["centre"] - (700, 600))) < 0.01
    assert dots() > by_chance + 8
