"""`edgesight flops`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from edgesight.cli.common import json_option, parse_sides
from edgesight.core.errors import ArgumentError, require_onnx
from edgesight.core.references import ModelReference
from edgesight.core.tables import format_table, printable

if TYPE_CHECKING:
    from edgesight.compiler.flops.count import Count


@click.command()
@click.argument("model")
@click.option(
    "--size",
    type=lambda text: parse_sides(text, longest=65536),
    metavar="WxH",
    help="The network's input. Default: the model's own size, or else 640x480.",
)
@json_option
def flops(model: str, size: tuple[int, int] | None, as_json: bool) -> None:
    """Count parameters, multiply-adds and FLOPs. MODEL is a name, a manifest or an ONNX file."""
    if ModelReference.of(model).is_packed:
        raise ArgumentError(f"{model}: only an ONNX graph can be counted; name a model or its file")
    require_onnx("counting")
    from edgesight.zoo.graphs import open_costs

    count = open_costs(model).count(size)
    if not as_json:
        click.echo(_describe(model, count))
        return
    uncounted = [
        {"operator": operator, "reason": reason, "nodes": nodes}
        for (operator, reason), nodes in count.uncounted().items()
    ]
    details = {"uncounted": uncounted, "layers": [layer._asdict() for layer in count.layers]}
    click.echo(json.dumps({"model": model, "size": count.size} | count.totals() | details))


def _describe(model: str, count: Count) -> str:
    rows = [
        (
            x.name,
            x.operator,
            "x".join(map(str, x.shape or "")) or "-",
            *(f"{n:,}" for n in (x.params, x.macs)),
            "-" if x.uncounted else f"{x.flops:,}",
        )
        for x in count.layers
        if x.params or x.flops or x.uncounted
    ]
    totals = count.totals()
    norms = totals["batch_norm_layers"]
    lines = [
        format_table(("layer", "operator", "output", "parameters", "multiply-adds", "FLOPs"), rows),
        "",
        printable(model) + (" at {}x{}".format(*count.size) if count.size else ""),
        f"parameters          {totals['params']:,}",
        f"convolution layers  {totals['conv_layers']:,}",
        f"multiply-adds       {totals['macs']:,}",
        f"FLOPs               {totals['flops']:,}",
        "batch norm          " + (f"not folded: {norms} counted" if norms else "folded, or none"),
    ]
    lines += [
        printable(f"NOT COUNTED         {nodes} x {operator}: {reason}")
        for (operator, reason), nodes in count.uncounted().items()
    ]
    return "\n".join(lines)
