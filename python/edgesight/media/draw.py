"""Marks faces on an image."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgesight.media.canvas import Canvas, bounds_within, part

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.detections import Detections
    from edgesight.core.frames import ImageLike

_CLASS_COLOURS = ((0, 230, 118), (255, 171, 0), (41, 182, 246))
_LANDMARK_COLOUR = 255


def draw_faces(image: ImageLike, faces: Detections, pixel_format: str = "bgr") -> Any:
    """A copy with each face's box, landmarks, and id or confidence."""
    canvas = Canvas(image, pixel_format, copy=True)
    pixels = canvas.pixels

    def fill(colour: Any, *box: float) -> None:
        if bounds := bounds_within(pixels, box):
            part(pixels, bounds)[:] = colour

    for face in faces:
        x1, y1, x2, y2 = map(round, face.xyxy.tolist())
        colour = _CLASS_COLOURS[face.class_id % len(_CLASS_COLOURS)]
        colour = colour if canvas.order == "rgb" else colour[::-1]
        line = max(1, round((x2 - x1) / 60))
        fill(colour, x1, y1, x2, y1 + line)
        fill(colour, x1, y2 - line, x2, y2)
        fill(colour, x1, y1, x1 + line, y2)
        fill(colour, x2 - line, y1, x2, y2)
        large = x2 - x1 >= 24  # anything more would hide a small face
        if large or face.track_id is not None:
            text = f"{face.confidence:.2f}" if face.track_id is None else f"#{face.track_id}"
            label = _label(text, colour, (line + 2) // 3)
            left, top = max(x1, 0), max(y1 - len(label), 0)
            room = pixels[top : top + label.shape[0], left : left + label.shape[1]]
            room[:] = label[: room.shape[0], : room.shape[1]]
        if large and face.landmarks is not None:
            for x, y in face.landmarks.round().tolist():
                fill(_LANDMARK_COLOUR, x - line, y - line, x + line, y + line)
    return canvas.result(pixels)


def _label(text: str, colour: tuple[int, int, int], zoom: int) -> NDArray[np.uint8]:
    paper = np.hstack([_letter(letter, colour) for letter in f" {text} "])
    return paper.repeat(zoom, 0).repeat(zoom, 1)


@cache
def _letter(letter: str, colour: tuple[int, int, int]) -> NDArray[np.uint8]:
    font = ImageFont.load_default()
    paper = Image.new("RGB", (2 if letter == " " else round(font.getlength(letter)), 12), colour)
    ImageDraw.Draw(paper).text((0, 0), letter, "black", font)
    return np.asarray(paper)
