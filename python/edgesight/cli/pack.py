"""`edgesight pack`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgesight.cli.common import FOLDER, NEW_FILE, may_overwrite, overwrite_option, with_progress
from edgesight.core.errors import ArgumentError, require_onnx
from edgesight.core.files import protect_existing, protect_inputs, write_whole
from edgesight.core.references import BUNDLE_SUFFIX
from edgesight.media.images import find_images
from edgesight.zoo.catalog import find_manifest
from edgesight.zoo.weights import local_path

if TYPE_CHECKING:
    from edgesight.compiler.build import Compilation
    from edgesight.compiler.quantize.ranges import Ranges

# Earlier results, which new ones may replace.
_BUNDLE, _RANGES = rb"\A\x89ESB\r\n", rb"(?s)\APK.*network\.npy.*accurate\.npy"


@click.command()
@click.argument("model")
@click.option("--output", "-o", type=NEW_FILE, help=f"Default: the model's name + {BUNDLE_SUFFIX}.")
@click.option(
    "--calibrate",
    type=FOLDER,
    help="Calibrate int8 on a folder's images; of many, on an evenly spaced sample.",
)
@click.option("--save-ranges", type=NEW_FILE, help="Keep the calibration, for a manifest to name.")
@click.option(
    "--precision",
    type=click.Choice(("fp32", "int8")),
    help="Pack only this form, for a smaller file. Default: both.",
)
@overwrite_option
def pack(
    model: str,
    output: Path | None,
    calibrate: Path | None,
    save_ranges: Path | None,
    precision: str | None,
) -> None:
    """Compile MODEL, a name or a manifest, into one file that runs on every CPU."""
    if save_ranges and not calibrate:
        raise click.UsageError("--save-ranges needs --calibrate")
    require_onnx("packing")
    from edgesight.compiler.build import Compilation
    from edgesight.compiler.quantize.ranges import stated_ranges
    from edgesight.zoo.graphs import open_source

    manifest = find_manifest(model)
    network = Compilation(open_source(manifest))
    output = output or Path(manifest.name + BUNDLE_SUFFIX)
    if save_ranges and save_ranges.resolve() == output.resolve():
        raise ArgumentError("the bundle and the ranges each need a file of their own")
    for target, own_kind in ((output, _BUNDLE), (save_ranges, _RANGES)):
        if target:
            protect_inputs(target, (manifest.path, local_path(manifest)))
            protect_existing(target, may_overwrite(), own_kind)
    ranges = _calibrated(network, calibrate) if calibrate else stated_ranges(manifest)
    if precision == "int8" and not ranges:
        raise ArgumentError(f"{manifest.name} has no int8 ranges; pass --calibrate DIR")
    if precision == "int8" and ranges and not ranges.accurate:
        raise ArgumentError(
            f"{manifest.name} did not pass its calibration, so int8 is not packed alone; calibrate "
            "on more images, or leave out --precision to pack both forms"
        )
    if ranges and calibrate and not precision:
        verdict = "will use int8" if ranges.accurate else "will stay with fp32"
        click.echo(f"Precision auto {verdict}.")
    if ranges and save_ranges:
        ranges.save(save_ranges)
    forms = [precision] if precision else ["fp32", "int8"] if ranges else ["fp32"]
    bundle = network.bundle(ranges, forms)
    write_whole(output, bundle)
    click.echo(f"{output}: {' and '.join(forms)}, {len(bundle):,} bytes")


def _calibrated(network: Compilation, folder: Path) -> Ranges:
    from edgesight.tools.calibrate import calibrate

    images = list(find_images([folder]))
    if not images:
        raise ArgumentError(f"there are no images in {folder}")
    ranges, drift = calibrate(
        network, images, lambda paths: with_progress(paths, len(paths), "image")
    )
    click.echo(drift)
    return ranges
