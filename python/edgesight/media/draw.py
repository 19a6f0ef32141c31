"""Marks faces on an image."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edgesight.detections import Detections

_CLASS_COLOURS = ((0, 230, 118), (255, 171, 0), (41, 182, 246))
_LANDMARK_COLOUR = (255, 255, 255)


def draw_faces(image: NDArray[np.uint8], faces: Detections) -> NDArray[np.uint8]:
    """A copy of a three-channel image with each face's box, confidence and landmarks."""
    canvas = Image.fromarray(image)
    draw = ImageDraw.Draw(canvas)
    for face in faces:
        x1, y1, x2, y2 = face.xyxy.tolist()
        colour = _CLASS_COLOURS[face.class_id % len(_CLASS_COLOURS)]
        line = max(1, round((x2 - x1) / 60))
        draw.rectangle((x1, y1, x2, y2), outline=colour, width=line)
        if x2 - x1 < 24:  # anything more would hide the face
            continue
        label, corner = f"{face.confidence:.2f}", (x1 + 2, max(y1 - 12, 0))
        left, top, right, bottom = draw.textbbox(corner, label)
        draw.rectangle((left - 2, top - 2, right + 1, bottom + 1), fill=colour)
        draw.text(corner, label, fill="black")
        for x, y in [] if face.landmarks is None else face.landmarks.tolist():
            draw.ellipse((x - line, y - line, x + line, y + line), fill=_LANDMARK_COLOUR)
    return np.array(canvas)
