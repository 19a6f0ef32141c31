"""`edgesight models`."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path

import click

from edgesight.backends import BACKENDS
from edgesight.backends.loading import Runtime
from edgesight.cli.common import FILE, json_option
from edgesight.core.errors import ModelError
from edgesight.core.manifest import read_manifest
from edgesight.core.references import KINDS
from edgesight.core.tables import format_table, printable
from edgesight.zoo.adding import add_manifest, add_weights
from edgesight.zoo.catalog import find_manifest, manifest_paths
from edgesight.zoo.tflite import require_tflite_form, tflite_form
from edgesight.zoo.weights import local_path, read_weights


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List, download and add models."""
    if context.invoked_subcommand is None:
        context.invoke(list_models)


@models.command(name="list")
@json_option
def list_models(as_json: bool) -> None:
    """Show the known models, and whether their weights are on this machine."""
    header, rows = ("name", "kind", "weights", "licence", "description"), []
    for name, path in manifest_paths().items():
        try:
            manifest = read_manifest(path)
        except ModelError as error:
            rows.append((name, "", "broken", "", str(error)))
            continue
        state = "here" if local_path(manifest) else "missing"
        rows.append(
            (name, KINDS[manifest.task], state, manifest.weights.licence, manifest.description)
        )
    records = [dict(zip(header, row, strict=True)) for row in rows]
    click.echo(json.dumps(records) if as_json else format_table(header, rows))


@models.command()
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Get every known model.")
@click.option("--backend", type=click.Choice(BACKENDS), default="native", help="Get its files.")
def get(names: tuple[str, ...], everything: bool, backend: str) -> None:
    """Download weights for use offline, check them, and print where they are."""
    if not names and not everything:
        raise click.UsageError("name a model, or pass --all")
    for name in manifest_paths() if everything else names:
        manifest = find_manifest(name)
        if backend == "litert":
            if everything and not tflite_form(manifest):
                continue
            manifest = require_tflite_form(manifest)
        if everything and not manifest.weights.url and not local_path(manifest):
            click.echo(f"skipping {printable(name)}: it has no download", err=True)
        else:
            click.echo(printable(read_weights(manifest)[0]))


@models.command()
@click.argument("file", type=FILE)
@click.option("--backend", type=click.Choice(BACKENDS), default="native", help="Check it on this.")
@click.option("--replace", is_flag=True, help="Overwrite a model that was added before.")
def add(file: Path, backend: str, replace: bool) -> None:
    """Install a manifest with its weights, or the weights of a known model."""
    is_manifest = file.suffix.lower() == ".toml"
    load = partial(Runtime, task=None, backend=backend)
    name = add_manifest(file, load, replace) if is_manifest else add_weights(file)
    click.echo(f"added {name}")
