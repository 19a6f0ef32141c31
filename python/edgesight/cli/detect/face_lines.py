"""Prints the faces of an image or a frame, as rows of a table or as a line of JSON."""

from __future__ import annotations

import json
from typing import Any

from edgesight.cli.common import echo
from edgesight.core.detections import Detections
from edgesight.core.tables import printable

_HEADER = "face  confidence      x1      y1      x2      y2  source\n"


class FaceLines:
    def __init__(self, as_json: bool, classes: tuple[str, ...]) -> None:
        self._as_json, self._header = as_json, _HEADER
        self._classes = classes if len(classes) > 1 else ()

    def print(self, source: object, faces: Detections, **moment: float) -> None:
        if self._as_json:
            echo(json.dumps({"source": str(source), **moment, "faces": self._fields(faces)}))
        else:
            place = printable(source) + (f", frame {moment['frame']}" if moment else "")
            echo(self._header + self._rows(place, faces))
            self._header = ""

    def _fields(self, faces: Detections) -> list[dict[str, Any]]:
        columns = {"box": _rounded(faces.xyxy, 2), "confidence": _rounded(faces.confidence, 4)}
        if faces.landmarks is not None:
            columns["landmarks"] = _rounded(faces.landmarks, 2)
        if self._classes:
            columns["class"] = [self._classes[i] for i in faces.class_id]
        if faces.track_id is not None:
            columns["track_id"] = faces.track_id.tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _rows(self, place: str, faces: Detections) -> str:
        rows = [
            f"{face.track_id or number:4}  {face.confidence:10.3f}"
            + "".join(f"{corner:8.0f}" for corner in face.xyxy.tolist())
            + f"  {place}"
            + (printable(f" ({self._classes[face.class_id]})") if self._classes else "")
            for number, face in enumerate(faces, 1)
        ]
        return "\n".join(rows) or f"{'none':50}{place}"


def _rounded(values: Any, digits: int) -> Any:
    return values.astype(float).round(digits).tolist()
