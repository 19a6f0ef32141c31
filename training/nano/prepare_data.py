"""Arrange nano's public data sets for `edgesight train detector`, without evaluation images."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
from committee import INVALID, LANDMARKS, Committee, Rows, rows_of
from edgesight.core.errors import ImageError
from edgesight.core.geometry import box_overlaps
from edgesight.media.images import read_image
from PIL import Image
from scipy.io import loadmat
from tqdm import tqdm

# An image, its name in the output folder, and its faces.
Labelled = tuple[Path | Image.Image, str, Rows]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
LANDMARK_IOU, LANDMARK_CONFIDENCE = 0.5, 0.8
NEWS_PHOTOS = 10_000
# A portrait is all face, so portraits are joined into sheets, which have no black surround.
PORTRAIT_SIDE, SHEET_SIDE, DARKEST_SHARE = 144, 5, 0.2


def wider(folder: Path, more: Path, landmarks: Path) -> Iterator[Labelled]:
    """Only what the training list names: `more` holds validation images too."""
    truth = loadmat(folder / "data/wider_face_split/wider_face_train.mat")
    found = {
        path.stem: path
        for images in (more / "VOCdevkit/VOC2007/JPEGImages", folder / "data/WIDER_train")
        for path in images.rglob("*.jpg")
    }
    marked = {path.stem: path for path in landmarks.glob("data/widerface/train_label/*/*.txt")}
    columns = ("file_list", "face_bbx_list", "invalid_label_list")
    for event in zip(*(truth[column][:, 0] for column in columns), strict=True):
        for (name,), boxes, invalid in zip(*(column[:, 0] for column in event), strict=True):
            if name in found:
                rows = rows_of(corners(boxes.astype(float)), invalid[:, 0])
                if name in marked:
                    add_landmarks(rows, marked[name])
                yield found[name], f"{name}.jpg", rows


def corners(rows: Rows) -> Rows:
    return np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])


def add_landmarks(rows: Rows, file: Path) -> None:
    """After a name and a count, the file has a box, five landmarks and a confidence a line."""
    marks = np.array(file.read_text().split()[2:], float).reshape(-1, 15)
    # About one line in eight has the landmarks of another face.
    offsets = marks[:, 4:14].reshape(-1, 5, 2) - (marks[:, :2] + marks[:, 2:4] / 2)[:, None]
    on_face = np.abs(offsets).max(axis=(1, 2), initial=0) < marks[:, 2:4].max(axis=1)
    marks = marks[on_face & (marks[:, -1] >= LANDMARK_CONFIDENCE)]
    if len(marks):
        overlaps = box_overlaps(corners(rows), corners(marks))
        matched = overlaps.max(axis=1) >= LANDMARK_IOU
        rows[matched, LANDMARKS] = marks[overlaps.argmax(axis=1)[matched], 4:14]


def news(folder: Path) -> Iterator[Labelled]:
    """Distinct photos that are not in FDDB's folds under any name, chosen by their hashes."""
    photos = folder / "originalPics"
    distinct = {digest(path): path for path in sorted(photos.rglob("*.jpg")) if path.stat().st_size}
    for fold in range(1, 11):
        for name in (folder / f"FDDB-folds/FDDB-fold-{fold:02}.txt").read_text().split():
            distinct.pop(digest(photos / f"{name}.jpg"), None)
    committee = Committee()
    for _, path in sorted(distinct.items())[:NEWS_PHOTOS]:
        with suppress(ImageError):  # a few are cut short
            yield path, "_".join(path.relative_to(photos).parts), committee.label(read_image(path))


def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def portraits(folder: Path) -> Iterator[Labelled]:
    """The faces whose middle is darkest, whether by their skin or by the light."""
    paths = sorted(folder.rglob("*.jpg"), key=lambda path: (middle_brightness(path), path))
    paths = sorted(paths[: int(len(paths) * DARKEST_SHARE)])
    committee, count = Committee(), SHEET_SIDE**2
    for number in range(len(paths) // count):
        sheet = Image.new("RGB", (SHEET_SIDE * PORTRAIT_SIDE,) * 2)
        places = PORTRAIT_SIDE * np.array(list(np.ndindex(SHEET_SIDE, SHEET_SIDE)))
        for place, path in zip(places.tolist(), paths[number * count :], strict=False):
            sheet.paste(Image.fromarray(read_image(path)).resize((PORTRAIT_SIDE,) * 2), place)
        rows = committee.label(np.asarray(sheet))
        # Every portrait holds a face, so one that the models miss is no background.
        middles = np.hstack([places + 0.12 * PORTRAIT_SIDE, places + 0.88 * PORTRAIT_SIDE])
        missed = box_overlaps(middles, corners(rows)).max(axis=1, initial=0) < 0.3
        yield sheet, f"{number}.jpg", np.vstack([rows, rows_of(middles[missed], True)])


def middle_brightness(path: Path) -> float:
    with Image.open(path) as portrait:
        portrait.draft("L", (28, 28))
        return float(np.median(np.asarray(portrait.convert("L").resize((28, 28)))[10:20, 8:20]))


def scenes(folder: Path) -> Iterator[Labelled]:
    """Animals and things. A photo in which both models see a face is left out."""
    committee = Committee()
    for path in sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg")):
        photo = Image.fromarray(read_image(path))
        photo.thumbnail((640, 640))
        rows = committee.label(np.asarray(photo))
        if rows[:, INVALID].all():
            yield photo, f"{path.stem}.jpg", rows[:0]


def write_labelled(images: Iterator[Labelled], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = {}
    for source, name, rows in tqdm(images, folder.name, unit="photo", mininterval=5):
        if isinstance(source, Path):
            shutil.copyfile(source, folder / name)
        else:
            source.save(folder / name, quality=92)
        faces = (" ".join(f"{value:g}" for value in row) for row in rows.round(1))
        lines[name] = "\n".join([name, str(len(rows)), *faces, ""])
    folder.with_suffix(".txt").write_text("".join(lines.values()))


@click.command(help=__doc__)
@click.option(
    "--wider",
    type=(FOLDER, FOLDER, FOLDER),
    metavar="IMAGES MORE LANDMARKS",
    help="Files of Face_Detection, FaceMask-Dataset and libfacedetection.train.",
)
@click.option("--news", type=FOLDER, help="Files of Face-Detection (JimmyBao22).")
@click.option("--portraits", type=FOLDER, help="FairFace's crops.")
@click.option("--scenes", type=FOLDER, help="Photos of animals and things.")
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
def main(output: Path, **given: Path | tuple[Path, ...] | None) -> None:
    readers: list[Callable[..., Iterator[Labelled]]] = [wider, news, portraits, scenes]
    for read in readers:
        if folders := given[read.__name__]:
            images = read(*folders) if isinstance(folders, tuple) else read(folders)
            write_labelled(images, output / read.__name__)


if __name__ == "__main__":
    main()
