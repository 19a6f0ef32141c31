"""Each kind of input, against converting it with OpenCV first and passing the BGR array."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.cli.common import parse_size
from edgesight.core.tables import format_table
from PIL import Image

from benchmarks.timing import alternate, describe_machine, load_photos, photos_option


def kinds(bgr: Any) -> dict[str, tuple[Any, dict[str, Any], Any]]:
    """For each: the input, the options of `detect`, and OpenCV's way to BGR."""
    height, width = bgr.shape[:2]
    i420 = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    chroma = np.dstack(i420[height:].reshape(2, height // 2, -1)).reshape(-1, width)
    yuyv = np.dstack([i420[:height], chroma.repeat(2, 0)])

    def converted(image: Any, pixel_format: str, code: int) -> tuple[Any, dict[str, Any], Any]:
        return image, {"pixel_format": pixel_format}, lambda x: cv2.cvtColor(x, code)

    return {
        "bgr": (bgr, {}, lambda x: x),
        "rgba": converted(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA), "rgb", cv2.COLOR_RGBA2BGR),
        "gray": converted(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), "bgr", cv2.COLOR_GRAY2BGR),
        "nv12": converted(np.vstack([i420[:height], chroma]), "nv12", cv2.COLOR_YUV2BGR_NV12),
        "i420": converted(i420, "i420", cv2.COLOR_YUV2BGR_I420),
        "yuyv": converted(yuyv, "yuyv", cv2.COLOR_YUV2BGR_YUYV),
        "uint16": (bgr * np.uint16(257), {}, lambda x: cv2.convertScaleAbs(x, alpha=1 / 257)),
        "rotated": (
            np.rot90(bgr).copy(),
            {"rotation": 90},
            lambda x: cv2.rotate(x, cv2.ROTATE_90_CLOCKWISE),
        ),
        "i420, rotated": (
            i420,
            {"pixel_format": "i420", "rotation": 90},
            lambda x: cv2.rotate(cv2.cvtColor(x, cv2.COLOR_YUV2BGR_I420), cv2.ROTATE_90_CLOCKWISE),
        ),
        "PIL image": (
            Image.fromarray(bgr[..., ::-1]),
            {},
            lambda x: cv2.cvtColor(np.asarray(x), cv2.COLOR_RGB2BGR),
        ),
        "JPEG": (
            cv2.imencode(".jpg", bgr)[1].tobytes(),
            {},
            lambda x: cv2.imdecode(np.frombuffer(x, np.uint8), 1),
        ),
    }


def compare(detector: es.Detector, image: Any, options: dict[str, Any], to_bgr: Any) -> list[str]:
    contenders = {
        "direct": lambda x: detector.detect(x, **options),
        "converted": lambda x: detector.detect(to_bgr(x)),
    }
    return [f"{ms:.2f}" for ms in alternate(contenders, [image] * 2, 0.3).values()]


@click.command(help=__doc__)
@photos_option
@click.option("--model", default="yunet-s", show_default=True)
@click.option("--size", "sizes", multiple=True, type=parse_size, default=["640x480", "4000x3000"])
def main(photos: Path, model: str, sizes: list[tuple[int, int]]) -> None:
    detector, header = es.Detector(model), ["input"]
    rows: dict[str, list[str]] = {}
    for size in sizes:
        header += [f"{size[0]}x{size[1]} ms", "through OpenCV"]
        for name, kind in kinds(load_photos(photos, size)[0]).items():
            rows.setdefault(name, [name]).extend(compare(detector, *kind))
    click.echo(describe_machine() + "\n\n" + format_table(header, rows.values()))


if __name__ == "__main__":
    main()
