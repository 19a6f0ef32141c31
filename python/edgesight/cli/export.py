"""`edgesight export`."""

from __future__ import annotations

from pathlib import Path

import click

from edgesight.cli.common import NEW_FILE, may_overwrite, overwrite_option, parse_sides
from edgesight.core.errors import ArgumentError, require_onnx
from edgesight.core.files import protect_existing, protect_inputs, write_whole
from edgesight.core.references import TFLITE_SUFFIX, Form, ModelReference
from edgesight.core.tables import printable
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.tflite import tflite_form
from edgesight.zoo.weights import local_path

_EXPORT = rb"(?s)\A.{4}TFL3.*edgesight\.json"  # an earlier one may be replaced


@click.command()
@click.argument("model")
@click.option(
    "--output",
    "-o",
    type=NEW_FILE,
    help=f"Default: the model's name + {TFLITE_SUFFIX}.",
)
@click.option(
    "--size",
    type=parse_sides,
    metavar="WxH",
    help="Fix the network's input, as most delegates need. Default: any size.",
)
@overwrite_option
def export(model: str, output: Path | None, size: tuple[int, int] | None) -> None:
    """Convert MODEL, a name or a manifest, to a .tflite file for --backend litert.

    The file is written only if it computes what the original does.
    """
    if ModelReference.of(model).is_packed:
        raise ArgumentError(f"{model}: only a name or a manifest can be exported")
    manifest = find_manifest(model)
    output = output or Path(manifest.name + TFLITE_SUFFIX)
    if ModelReference.of(output).form is not Form.TFLITE:
        raise ArgumentError(f"{output}: its name must end in {TFLITE_SUFFIX}, to be loaded")
    protect_inputs(output, (local_path(x) for x in (manifest, tflite_form(manifest)) if x))
    protect_existing(output, may_overwrite(), _EXPORT)
    require_onnx("exporting")
    from edgesight.tools.export.tflite import export_tflite

    content, difference = export_tflite(manifest, size)
    write_whole(output, content)
    click.echo(
        f"{printable(output)}: {len(content):,} bytes; its outputs are within {difference:.1e} "
        "of the original's"
    )
