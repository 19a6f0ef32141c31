"""Arrange nano's public data sets for `edgesight train detector`, without evaluation images."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import click
import numpy as np
from scipy.io import loadmat

# An image, its name in the output folder, and one (x, y, w, h, invalid) row per face.
Labelled = tuple[Path, str, list[list[int]]]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def wider_training_images(wider: Path, masks: Path) -> Iterator[Labelled]:
    """Only what the training list names: the mask collection holds validation images too."""
    truth = loadmat(wider / "data/wider_face_split/wider_face_train.mat")
    found = {
        path.stem: path
        for folder in (masks / "VOCdevkit/VOC2007/JPEGImages", wider / "data/WIDER_train")
        for path in folder.rglob("*.jpg")
    }
    columns = ("file_list", "face_bbx_list", "invalid_label_list")
    for event in zip(*(truth[column][:, 0] for column in columns), strict=True):
        for (name,), boxes, invalid in zip(*(column[:, 0] for column in event), strict=True):
            if name in found:
                yield found[name], f"{name}.jpg", np.hstack([boxes, invalid]).astype(int).tolist()


def masked_images(masks: Path) -> Iterator[Labelled]:
    root = masks / "VOCdevkit/VOC2007"
    for path in sorted(root.glob("JPEGImages/test_*.jpg")):
        faces = []
        for box in ElementTree.parse(root / f"Annotations/{path.stem}.xml").iter("bndbox"):
            x1, y1, x2, y2 = (int(box.findtext(k, "")) for k in ("xmin", "ymin", "xmax", "ymax"))
            faces.append([x1, y1, x2 - x1, y2 - y1, 0])
        yield path, path.name, faces


def write_labelled(images: Iterator[Labelled], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for source, name, faces in images:
        shutil.copyfile(source, folder / name)
        lines += [name, str(len(faces))]
        lines += [f"{x} {y} {w} {h} 0 0 0 {invalid} 0 0" for x, y, w, h, invalid in faces]
    folder.with_suffix(".txt").write_text("\n".join(lines) + "\n")


def write_news(news: Path, folder: Path) -> None:
    """Copy each distinct photo once, unless it is in FDDB's folds under any name."""
    folder.mkdir(parents=True, exist_ok=True)
    photos = news / "originalPics"
    seen = {
        hashlib.sha256((photos / f"{name}.jpg").read_bytes()).digest()
        for fold in range(1, 11)
        for name in (news / f"FDDB-folds/FDDB-fold-{fold:02}.txt").read_text().split()
    }
    for path in sorted(photos.rglob("*.jpg")):
        content = path.read_bytes()
        digest = hashlib.sha256(content).digest()
        if content and digest not in seen:
            seen.add(digest)
            (folder / "_".join(path.relative_to(photos).parts)).write_bytes(content)


@click.command(help=__doc__)
@click.option(
    "--wider", type=FOLDER, required=True, help="Files of Face_Detection (SihanWang-WHU)."
)
@click.option("--masks", type=FOLDER, required=True, help="Files of FaceMask-Dataset.")
@click.option("--news", type=FOLDER, required=True, help="Files of Face-Detection (JimmyBao22).")
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
def main(wider: Path, masks: Path, news: Path, output: Path) -> None:
    write_labelled(wider_training_images(wider, masks), output / "wider")
    write_labelled(masked_images(masks), output / "masked")
    write_news(news, output / "news")


if __name__ == "__main__":
    main()
