"""The public kernels against OpenCV and NumPy."""

from __future__ import annotations

from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.tables import format_table
from timing import alternate, describe_machine


def proposals(count: int, per_face: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Boxes scattered about faces, as a detector proposes them."""
    faces = random.uniform((0, 0, 15), (1920, 1080, 120), (max(count // per_face, 1), 3))
    near = faces[random.integers(len(faces), size=count)]
    centres = near[:, :2] + near[:, 2:] * random.normal(0, 0.08, (count, 2))
    halves = near[:, 2:] / 2 * np.exp(random.normal(0, 0.1, (count, 2)))
    boxes = np.hstack([centres - halves, centres + halves])
    return boxes.astype(np.float32), random.uniform(0.02, 1, count).astype(np.float32)


def compare_nms(count: int, per_face: int, random: np.random.Generator) -> list[str]:
    boxes, scores = proposals(count, per_face, random)
    sized = np.hstack([boxes[:, :2], boxes[:, 2:].astype(float) - boxes[:, :2]])
    ours, theirs = (
        lambda _: es.ops.nms(boxes, scores, 0.45),
        lambda _: cv2.dnn.NMSBoxes(sized, scores, 0.0, 0.45),
    )
    same = ours(0).tolist() == list(theirs(0))
    return row(f"nms, {per_face} boxes a face", count, ours, theirs, same)


def compare_decoding(count: int, random: np.random.Generator) -> list[str]:
    deltas = random.normal(0, 1, (count, 4)).astype(np.float32)
    priors = random.uniform(8, 600, (count, 4)).astype(np.float32)

    def with_numpy(_: Any) -> Any:
        centres = priors[:, :2] + 0.1 * deltas[:, :2] * priors[:, 2:]
        halves = 0.5 * priors[:, 2:] * np.exp(0.2 * deltas[:, 2:])
        return np.concatenate([centres - halves, centres + halves], axis=1)

    same = np.allclose(es.ops.decode_boxes(deltas, priors), with_numpy(0), atol=1e-3)
    return row(
        "decode_boxes", count, lambda _: es.ops.decode_boxes(deltas, priors), with_numpy, same
    )


def row(name: str, count: int, ours: Any, theirs: Any, same: bool) -> list[str]:
    ms, peer = alternate({"ours": ours, "theirs": theirs}, range(3), 0.5).values()
    return [
        name,
        f"{count:,}",
        f"{ms:.4f}",
        f"{peer:.4f}",
        f"{peer / ms:.1f}",
        "yes" if same else "NO",
    ]


@click.command(help=__doc__)
def main() -> None:
    random, counts = np.random.default_rng(0), (100, 1000, 10_000, 50_000)
    rows = [compare_nms(count, per_face, random) for per_face in (10, 100) for count in counts]
    rows += [compare_decoding(count, random) for count in (*counts, 1_000_000)]
    click.echo(describe_machine() + "\n")
    click.echo(format_table(("kernel", "boxes", "ms", "peer ms", "ratio", "same result"), rows))


if __name__ == "__main__":
    main()
