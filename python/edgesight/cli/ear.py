"""`edgesight ear`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from edgesight.backends import BACKENDS, PRECISIONS
from edgesight.cli.common import (
    NEW_FILE,
    device_option,
    echo,
    json_option,
    threads_option,
    with_options,
    with_progress,
)
from edgesight.core.errors import ArgumentError, ImageError, ModelError, named_error
from edgesight.core.tables import format_table, printable
from edgesight.core.workers import map_in_order
from edgesight.media.images import find_images
from edgesight.tasks.gallery.gallery import Gallery, Match
from edgesight.tasks.gallery.rule import FALSE_MATCH_RATE
from edgesight.tasks.recognizer import DEFAULT_MODEL, EarRecognizer

Result = TypeVar("Result")

_REJECTED = 3  # click takes 1 for errors, and 2 for wrong usage

_gallery_argument = click.argument("path", metavar="GALLERY", type=NEW_FILE)
_inputs_argument = click.argument(
    "inputs", nargs=-1, required=True, type=click.Path(path_type=Path)
)

# The arguments of `EarRecognizer`, under their own names.
recognizer_options = with_options(
    click.option(
        "--model",
        "-m",
        help=f"A name, manifest or bundle. Default: a gallery's, or {DEFAULT_MODEL}.",
    ),
    click.option("--backend", type=click.Choice(BACKENDS), default="native", show_default=True),
    device_option,
    click.option("--precision", type=click.Choice(PRECISIONS), default="auto", show_default=True),
    threads_option,
)
_matching_options = with_options(
    json_option,
    click.option(
        "--false-match-rate",
        default=FALSE_MATCH_RATE,
        show_default=True,
        help="How often strangers may be accepted.",
    ),
    click.option("--threshold", type=float, help="A fixed score to exceed, whatever that rate."),
    recognizer_options,
)


def load_recognizer(options: dict[str, Any], gallery: Path | None = None) -> EarRecognizer:
    """It has one thread: images keep the cores busier side by side."""
    options = options | {"threads": min(options["threads"], 1)}
    if model := options.pop("model"):
        return EarRecognizer(model, **options)
    if not (gallery and gallery.exists() and gallery.stat().st_size):
        return EarRecognizer(**options)
    model = Gallery(gallery).model
    try:
        return EarRecognizer(model, **options)
    except ModelError as error:
        raise ModelError(
            f"{gallery} was enrolled with {model}; if that is a file, name it with --model. {error}"
        ) from error


def each_readable(
    function: Callable[[Path], Result], paths: Sequence[Path], threads: int
) -> Iterator[tuple[Path, Result]]:
    """The results for the images that are accepted. The others are named on standard error."""

    def attempt(path: Path) -> Result | ImageError:
        try:
            return function(path)
        except ImageError as error:
            return named_error(error, path)

    results = map_in_order(attempt, paths, min(threads, len(paths)))
    for path, result in zip(paths, with_progress(results, len(paths), "image"), strict=True):
        if isinstance(result, ImageError):
            echo(f"Error: {printable(result)}", err=True)
        else:
            yield path, result


def exit_unless_all(done: int, total: int) -> None:
    if done < total:
        if total > 1:
            echo(f"{total - done:,} of {total:,} images were left out", err=True)
        raise SystemExit(1)


@click.group()
def ear() -> None:
    """Recognise people by cropped photos of their ears. GALLERY is the file that knows them."""


@ear.command()
@_gallery_argument
@click.argument("name")
@_inputs_argument
@recognizer_options
def enroll(path: Path, name: str, inputs: tuple[Path, ...], **options: Any) -> None:
    """Add image files and folders to one person. A missing gallery is created."""
    _refuse_a_path_as_name(name, inputs)
    images, gallery = _images(inputs), Gallery(path, load_recognizer(options, path))
    embeddings = [row for _, row in each_readable(gallery.embed, images, options["threads"])]
    if embeddings:
        gallery.enroll_embeddings(name, embeddings)
        echo(f"Enrolled {len(embeddings):,} of {len(images):,} images for {printable(name)}")
    exit_unless_all(len(embeddings), len(images))


@ear.command()
@_gallery_argument
@click.argument("name")
@click.argument("image", type=NEW_FILE)
@_matching_options
def verify(path: Path, name: str, image: Path, as_json: bool, **options: Any) -> None:
    """Is IMAGE that person's ear? The exit status is 0 if so, and 3 if not."""
    match = _open(path, **options).verify(name, image)
    if as_json:
        echo(json.dumps({"source": str(image)} | _fields(match)))
    else:
        echo(printable(f"{image}: {_verdict(match, f'rejected as {match.name}')}"))
    if not match.accepted:
        raise SystemExit(_REJECTED)


@ear.command()
@_gallery_argument
@_inputs_argument
@click.option("--top", "-k", type=click.IntRange(1), default=1, help="List this many candidates.")
@_matching_options
def identify(path: Path, inputs: tuple[Path, ...], top: int, as_json: bool, **options: Any) -> None:
    """Say whose ear each image shows, or that it is unknown."""
    images, gallery, done = _images(inputs), _open(path, **options), 0
    for image, matches in each_readable(
        lambda image: gallery.identify(image, top), images, options["threads"]
    ):
        done += 1
        if as_json:
            answer = {"source": str(image), "name": next((x.name for x in matches if x), None)}
            echo(json.dumps(answer | {"matches": [_fields(x) for x in matches]}))
            continue
        verdict = _verdict(matches[0], "unknown") if matches else "unknown (nobody is enrolled)"
        candidates = [f"{x.score:8.3f}  {x.name}" for x in matches if top > 1]
        echo("\n".join(map(printable, [f"{image}: {verdict}", *candidates])))
    exit_unless_all(done, len(images))


@ear.command(name="list")
@_gallery_argument
@json_option
def list_people(path: Path, as_json: bool) -> None:
    """List the people, and how many images each has."""
    gallery = Gallery(path)
    people = gallery.people().items()
    if as_json:
        listed = [{"name": name, "images": count} for name, count in people]
        echo(json.dumps({"model": gallery.model, "people": listed}))
    else:
        echo(format_table(("name", "images"), people))


@ear.command()
@_gallery_argument
@click.argument("name")
def remove(path: Path, name: str) -> None:
    """Erase a person's name and embeddings from the file."""
    Gallery(path).remove(name)
    echo(f"Removed {printable(name)}")


def _refuse_a_path_as_name(name: str, inputs: Sequence[Path]) -> None:
    """With the name forgotten, the shell's first file or folder would take its place."""
    if not os.path.lexists(name):  # pathlib raises for a name that is too long
        return
    place = Path(name)
    is_first_of_siblings = place.is_dir() and all(
        x.is_dir() and x.parent == place.parent and x != place for x in inputs
    )
    if place.name != name or (place.suffix and place.is_file()) or is_first_of_siblings:
        raise ArgumentError(
            f"{name} is a file or folder; give the person's name first: enroll GALLERY NAME INPUTS"
        )


def _images(inputs: Sequence[Path]) -> list[Path]:
    if images := list(find_images(inputs)):
        return images
    raise ArgumentError(f"there are no images in {', '.join(map(str, inputs))}")


def _open(path: Path, false_match_rate: float, threshold: float | None, **options: Any) -> Gallery:
    Gallery(path)  # a mistyped path must not pass for an empty gallery
    return Gallery(path, load_recognizer(options, path), false_match_rate, threshold)


def _fields(match: Match) -> dict[str, Any]:
    return vars(match) | {"score": round(match.score, 4), "threshold": round(match.threshold, 4)}


def _verdict(match: Match, otherwise: str) -> str:
    verdict = f"accepted as {match.name}" if match else otherwise
    return f"{verdict} (score {match.score:.3f}, threshold {match.threshold:.3f})"
