"""Turns photos into training images: mosaics of scenes, faces, mistakes and background."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edgesight.tools.train.detector.crops import (
    log_uniform,
    move_faces,
    random_transform,
    random_turn,
    warp,
)
from edgesight.tools.train.detector.faces import Faces, Floats
from edgesight.tools.train.detector.lighting import relight
from edgesight.tools.train.detector.mistakes import MISTAKE, Mistakes
from edgesight.tools.train.detector.photos import Photo, read_photo
from edgesight.tools.train.detector.spots import SPOT, Records, Spots
from edgesight.tools.train.pixels import Pixels


class CropKind(NamedTuple):
    split_chance: float  # of being split in four
    scene_chance: float  # of showing most of a photo, shrunk
    background_chance: float  # of being placed at random
    face_sizes: tuple[float, float]
    zooms: tuple[float, float]


class PhotoView(NamedTuple):
    photo: int
    focus: Floats
    zoom: float
    replayed: bool = False
    is_scene: bool = False


class MosaicCrop(NamedTuple):
    left: int
    top: int
    side: int
    view: PhotoView
    transform: Floats  # from photo to crop


class Mosaic(NamedTuple):
    pixels: Pixels  # BGR
    faces: Faces
    crops: list[MosaicCrop]  # those in which mistakes are noted
    number: int | None  # None for a mirrored repeat


class PhotoWindow(NamedTuple):
    photos: list[int]
    faces: Spots
    missed_faces: Spots
    false_faces: Spots


# Wider than the network sees, and with many large crops of background. Otherwise the coarsest
# level learns that any large, unbroken picture holds a face.
MOSAIC_SIDE = 512
CROP_KINDS = {
    512: CropKind(0.91, 0.0, 0.3, (80, 400), (0.5, 2.5)),
    256: CropKind(0.13, 0.8, 0.12, (36, 200), (0.35, 1.8)),
    128: CropKind(0.0, 0.06, 0.02, (14, 80), (0.25, 2.6)),
}
# A drill is a mosaic of turned faces alone. A network learns which way a face is turned within a
# hundred steps of them, and not in thousands where such faces are few. So a run begins with many.
DRILL_KINDS = {
    512: CropKind(1.0, 0.0, 0.0, (80, 400), (0.5, 2.5)),
    256: CropKind(0.7, 0.0, 0.0, (64, 170), (0.35, 2.5)),
    128: CropKind(0.0, 0.0, 0.0, (26, 80), (0.25, 2.0)),
}
FIRST_BLOCKS, FIRST_DRILL_CHANCE, DRILL_CHANCE = 12, 0.6, 0.04
# The chances of a slight turn, and of a wide one.
SCENE_TURNS, ZOOMED_TURNS, DRILL_TURNS = (0.12, 0.02), (0.25, 0.2), (0.15, 0.85)
# A scene's photo is this many times as wide as its crop. A small face is known by the body under
# it and by the faces around it, which a tight crop would not show.
SCENE_WIDTHS = (0.9, 1.65)
# Of the crops that are not background, the shares that show a false or a missed face again.
FALSE_FACE_SHARE, MISSED_FACE_SHARE = 0.3, 0.15
# Of those, this share is shown at any size, as a second look or another pass would see it.
RESIZED_SHARE, LARGEST_ZOOM = 0.4, 4
# Of the larger crops of a face, this share lies inside a huge one, whose parts are no faces.
CLOSE_UP_SHARE, CLOSE_UP_SIDES, CLOSE_UP_ZOOM = 0.12, (1.3, 3.5), 9
# Making a mosaic costs half as much as learning from it, so each block comes twice, once mirrored.
BLOCK = 128
# Decoding costs far more than cropping, so crops come from a window that moves a photo a mosaic.
WINDOW_PHOTOS = 4 * BLOCK
PYRAMID_LEVELS = 3


class Mosaics:
    """An endless sequence. A mosaic depends on the seed, its index and earlier blocks' mistakes."""

    def __init__(self, photos: Sequence[Photo], weights: Floats, seed: int) -> None:
        self._photos = photos
        self._chances = weights / weights.sum()
        self._seed = seed
        self.mistakes = Mistakes(lead=BLOCK)
        self._window = lru_cache(1)(self._open_window)
        self._pyramid = lru_cache(WINDOW_PHOTOS + BLOCK)(self._read_pyramid)
        self._mosaic = lru_cache(BLOCK)(self._make_mosaic)

    def __getitem__(self, index: int) -> Mosaic:
        run, position = divmod(index, BLOCK)
        mosaic = self._mosaic(run // 2, position)
        if run % 2 == 0:
            return mosaic
        mirror = np.array([[-1.0, 0, MOSAIC_SIDE], [0, 1, 0]])
        flipped = np.asarray(cv2.flip(mosaic.pixels, 1), np.uint8)
        return Mosaic(flipped, move_faces(mosaic.faces, mirror, 0, 0, MOSAIC_SIDE), [], None)

    def note_mistakes(self, mosaic: Mosaic, false_faces: Faces, missed_faces: Faces) -> None:
        if mosaic.number is None:
            return
        found = []
        for left, top, side, view, transform in mosaic.crops:
            for faces, missed in ((false_faces, False), (missed_faces, True)):
                for (x, y), size in zip(faces.centres.tolist(), faces.sizes, strict=True):
                    if 0 <= x - left < side and 0 <= y - top < side:
                        shifted = (x - left, y - top) - transform[:, 2]
                        centre = np.linalg.solve(transform[:, :2], shifted)
                        found.append((view.photo, centre, size, view.zoom, missed, mosaic.number))
        self.mistakes.note(mosaic.number, np.array(found, MISTAKE))

    def _make_mosaic(self, block: int, position: int) -> Mosaic:
        rng = np.random.default_rng([self._seed, 0, block, position])
        pixels = np.empty((MOSAIC_SIDE, MOSAIC_SIDE, 3), np.uint8)
        labels, crops = [], []
        is_drill = rng.random() < (FIRST_DRILL_CHANCE if block < FIRST_BLOCKS else DRILL_CHANCE)
        kinds = DRILL_KINDS if is_drill else CROP_KINDS
        for left, top, side in split_square(rng, kinds, 0, 0, MOSAIC_SIDE):
            view = self._choose_view(rng, self._window(block), side, is_drill)
            turns = DRILL_TURNS if is_drill else SCENE_TURNS if view.is_scene else ZOOMED_TURNS
            degrees = random_turn(rng, *turns)
            transform = random_transform(rng, view.focus, view.zoom, degrees, side)
            crop = warp(rng, self._pyramid(view.photo), transform, view.zoom, side)
            pixels[top : top + side, left : left + side] = relight(rng, crop, view.is_scene)
            labels.append(move_faces(self._photos[view.photo].faces, transform, left, top, side))
            # A replay's mistakes would multiply, until only what cannot be learnt was shown.
            if not view.replayed:
                crops.append(MosaicCrop(left, top, side, view, transform))
        return Mosaic(pixels, Faces.concatenate(labels), crops, block * BLOCK + position)

    def _open_window(self, block: int) -> PhotoWindow:
        numbers = [
            int(number)
            for part in range(block, block + WINDOW_PHOTOS // BLOCK)
            for number in np.random.default_rng([self._seed, 1, part]).choice(
                len(self._photos), BLOCK, p=self._chances
            )
        ]
        spots, weights = [], []
        for number in numbers:
            faces = self._photos[number].faces
            faces = faces[~faces.ignored]
            spots += [(number, *spot) for spot in zip(faces.centres, faces.sizes, strict=True)]
            weights += [len(faces) ** -0.5 for _ in range(len(faces))]
        mistakes = self.mistakes.before(block * BLOCK, numbers)
        return PhotoWindow(
            numbers,
            Spots(np.array(spots, SPOT), np.array(weights)),
            Spots(mistakes[mistakes["missed"]]),
            Spots(mistakes[~mistakes["missed"]]),
        )

    def _read_pyramid(self, number: int) -> list[Pixels]:
        levels = [read_photo(self._photos[number].path)[0]]
        while len(levels) < PYRAMID_LEVELS and min(levels[-1].shape[:2]) > 1:
            half = cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            levels.append(np.asarray(half, np.uint8))
        return levels

    def _choose_view(
        self, rng: np.random.Generator, window: PhotoWindow, side: int, is_drill: bool
    ) -> PhotoView:
        kind = (DRILL_KINDS if is_drill else CROP_KINDS)[side]

        def around(spot: Records, size: float, zoom: float, replayed: bool) -> PhotoView:
            slack = max(side - size, side / 2) / 2 / zoom
            focus = spot["centre"] + rng.uniform(-slack, slack, 2)
            return PhotoView(int(spot["photo"]), focus, zoom, replayed)

        is_scene = rng.random() < kind.scene_chance
        if not is_scene and rng.random() >= kind.background_chance:
            if not is_drill and (draw := rng.random()) < FALSE_FACE_SHARE + MISSED_FACE_SHARE:
                mistakes = window.false_faces if draw < FALSE_FACE_SHARE else window.missed_faces
                if rng.random() < RESIZED_SHARE:
                    size = log_uniform(rng, *kind.face_sizes)
                    if (spot := mistakes.draw(rng, size / 3, size * 6)) is not None:
                        zoom = min(float(spot["zoom"] * size / spot["size"]), LARGEST_ZOOM)
                        return around(spot, size, zoom, True)
                if (spot := mistakes.draw(rng, *kind.face_sizes)) is not None:
                    change = log_uniform(rng, 0.8, 1.25)
                    return around(spot, spot["size"] * change, float(spot["zoom"]) * change, True)
            if not is_drill and side > min(CROP_KINDS) and rng.random() < CLOSE_UP_SHARE:
                size = side * log_uniform(rng, *CLOSE_UP_SIDES)
                if (spot := window.faces.draw(rng, size / CLOSE_UP_ZOOM, size)) is not None:
                    focus = spot["centre"] + spot["size"] * rng.uniform(-0.5, 0.5, 2)
                    return PhotoView(int(spot["photo"]), focus, size / float(spot["size"]))
            size = log_uniform(rng, *kind.face_sizes)
            spot = window.faces.draw(rng, size / kind.zooms[1], size / kind.zooms[0])
            if spot is not None:
                return around(spot, size, size / float(spot["size"]), False)
        number = window.photos[rng.integers(WINDOW_PHOTOS)]
        extent = np.array(self._pyramid(number)[0].shape[1::-1])
        if is_scene:
            zoom = log_uniform(rng, *SCENE_WIDTHS) * side / extent.prod() ** 0.5
        else:
            # Zooming out further would show mostly the black around the photo.
            least = min(max(kind.zooms[0], 0.9 * side / extent.max()), kind.zooms[1])
            zoom = log_uniform(rng, least, kind.zooms[1])
        slack = np.maximum(extent - 0.92 * side / zoom, 0) / 2
        return PhotoView(number, extent / 2 + rng.uniform(-slack, slack), zoom, is_scene=is_scene)


def split_square(
    rng: np.random.Generator, kinds: dict[int, CropKind], left: int, top: int, side: int
) -> Iterator[tuple[int, int, int]]:
    if rng.random() >= kinds[side].split_chance:
        yield left, top, side
        return
    half = side // 2
    for x, y in ((0, 0), (half, 0), (0, half), (half, half)):
        yield from split_square(rng, kinds, left + x, top + y, half)
