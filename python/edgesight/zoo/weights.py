"""Finds or downloads a manifest's weights, and checks them against their hash."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from edgesight.core.errors import ModelError
from edgesight.core.manifest import Manifest
from edgesight.zoo.damage import describe_damage
from edgesight.zoo.locations import added_models_folder, cache_folder, zoo_folder


def cached_path(manifest: Manifest) -> Path:
    """Weights that cannot be downloaded again are kept out of the cache, which users may empty."""
    folder = cache_folder() / "weights" if manifest.weights.url else added_models_folder()
    return folder / manifest.name / Path(manifest.weights.file).name


def local_path(manifest: Manifest) -> Path | None:
    """Where the weights lie on this machine, unchecked."""
    places = [manifest.path.parent / manifest.weights.file]
    if manifest.weights.sha256:  # without a hash, a file of that name could be any model
        if folder := os.environ.get("EDGESIGHT_MODELS"):
            places.append(Path(folder, Path(manifest.weights.file).name))
        places.append(cached_path(manifest))
    # Unlike Path.is_file, this takes a folder that may not be entered as empty.
    return next((path for path in places if os.path.isfile(path)), None)  # noqa: PTH113


def read_weights(manifest: Manifest) -> tuple[Path, bytes]:
    path = local_path(manifest)
    if path is not None:
        try:
            return path, _read_checked(path, manifest)
        except ModelError:
            if path != cached_path(manifest) or not manifest.weights.url:
                raise
    path = _download(manifest, replaces_damaged=path is not None)
    return path, _read_checked(path, manifest)


def matches(manifest: Manifest, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == (manifest.weights.sha256 or "").lower()


def _read_checked(path: Path, manifest: Manifest) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    if damage := describe_damage(content):
        raise ModelError(f"{path}: {damage}")
    if manifest.weights.sha256 and not matches(manifest, content):
        raise ModelError(
            f"{path}: its SHA-256 is not the one in the manifest of {manifest.name}, so it is cut "
            f"short, damaged or another version ({len(content):,} bytes); replace it"
        )
    return content


def _download(manifest: Manifest, replaces_damaged: bool) -> Path:
    weights, target = manifest.weights, cached_path(manifest)
    if not weights.url and manifest.path.parent == zoo_folder():
        raise ModelError(
            f"{manifest.name}: its weights do not come with the package, because of their licence. "
            f"Take models/{weights.file} from edgesight's source and run `edgesight models add "
            f"{weights.file}`, or train your own with `edgesight train ear DIR`"
        )
    if not weights.url:
        raise ModelError(
            f"{manifest.name}: its weights, {weights.file}, are not beside {manifest.path}, "
            "and it has no URL"
        )
    import pooch

    try:
        pooch.retrieve(
            weights.url,
            f"sha256:{weights.sha256}",
            target.name,
            target.parent,
            progressbar=bool(sys.stderr and sys.stderr.isatty()),
        )
    except (OSError, ValueError) as error:
        if "SHA256" in str(error):
            cause = "what arrived does not match its SHA-256; a login page or a cut connection?"
        elif type(error).__module__.startswith("requests"):
            cause = f"{type(error).__name__}: is the network up?"
        else:
            cause = str(error)
        damaged = f"{target} is damaged, and " if replaces_damaged else ""
        raise ModelError(
            f"{damaged}the weights of {manifest.name} could not be downloaded ({cause}). "
            f"Get {weights.url} and save it as {target}, or in a folder that EDGESIGHT_MODELS names"
        ) from error
    return target
