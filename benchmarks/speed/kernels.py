"""The public kernels against OpenCV and NumPy. Set OPENBLAS_NUM_THREADS=1 for one thread."""

from __future__ import annotations

from functools import partial
from typing import Any

import click
import cv2
import edgesight as es
import numpy as np
from edgesight.core.tables import format_table

from benchmarks.timing import alternate, describe_machine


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


def compare_low_rank(
    shape: tuple[int, int, int], count: int, random: np.random.Generator
) -> list[str]:
    inputs, rank, outputs = shape
    down, up, bias, x = (
        random.normal(0, 1, size).astype(np.float32)
        for size in ((rank, inputs), (outputs, rank), outputs, (count, inputs))
    )

    def with_numpy(first: Any, second: Any, _: Any) -> Any:
        result = x @ first @ second
        result += bias
        return result

    layers = {name: es.ops.LowRankLinear(down, up, bias, name) for name in ("fp32", "int8")}
    contenders: dict[str, Any] = {name: lambda _, f=f: f(x) for name, f in layers.items()}
    contenders["views"] = partial(with_numpy, down.T, up.T)
    contenders["copies"] = partial(with_numpy, down.T.copy(), up.T.copy())
    fp32, int8, *peers = alternate(contenders, range(8), 0.3).values()
    exact = contenders["views"](0)
    error = np.linalg.norm(layers["int8"](x) - exact) / np.linalg.norm(exact)
    times = [f"{1e3 * ms:.1f}" for ms in (min(peers), fp32, int8)]
    ratios = [f"{min(peers) / ms:.2f}" for ms in (fp32, int8)]
    return [">".join(map(str, shape)), f"{count:,}", *times, *ratios, f"{error:.1%}"]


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


def box_table(random: np.random.Generator) -> str:
    counts = (100, 1000, 10_000, 50_000)
    rows = [compare_nms(count, per_face, random) for per_face in (10, 100) for count in counts]
    rows += [compare_decoding(count, random) for count in (*counts, 1_000_000)]
    return format_table(("kernel", "boxes", "ms", "peer ms", "ratio", "same result"), rows)


def low_rank_table(random: np.random.Generator) -> str:
    shapes, counts = (
        ((192, 96, 576), (192, 115, 768), (768, 115, 192)),
        (1, 2, 5, 16, 64, 256, 1024),
    )
    rows = [compare_low_rank(shape, count, random) for shape in shapes for count in counts]
    header = ("LowRankLinear", "rows", "NumPy us", "fp32 us", "int8 us", "fp32 ratio", "int8 ratio")
    return format_table((*header, "int8 error"), rows)


_TABLES = {"boxes": box_table, "low-rank": low_rank_table}


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(_TABLES)))
def main(tables: tuple[str, ...]) -> None:
    click.echo(describe_machine())
    for name in tables or _TABLES:
        click.echo("\n" + _TABLES[name](np.random.default_rng(0)))


if __name__ == "__main__":
    main()
