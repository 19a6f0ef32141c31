"""The errors that edgesight raises on purpose."""

from __future__ import annotations

import copy
import importlib
from collections.abc import Collection
from typing import Any


class EdgesightError(Exception):
    """The base of all of them."""


class ArgumentError(EdgesightError, ValueError):
    """An option has a value that makes no sense."""


class ImageError(EdgesightError, ValueError):
    """An image cannot be read, or its layout is unclear."""

    path: str | None = None  # the file that the message begins with


class DataError(EdgesightError, ValueError):
    """A data set or a result file is missing or malformed."""


class GalleryError(EdgesightError):
    """A gallery cannot be read or written, belongs to other weights, or lacks a person."""


class ModelError(EdgesightError):
    """A manifest, its weights or a bundle is missing, damaged or unsupported."""


class DeviceError(EdgesightError, RuntimeError):
    """A device, an instruction set or an optional package is not available."""


def file_error(path: object, cause: object) -> ImageError:
    error = ImageError(f"{path}: {cause}")
    error.path = str(path)
    return error


def named_error(error: ImageError, path: object) -> ImageError:
    """A fresh error that names a file. A traceback would keep the image in memory."""
    return copy.copy(error) if error.path else file_error(path, error)


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def import_optional(module: str, extra: str) -> Any:
    """Import a module that the named extra installs."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # a package built for another numpy or CUDA raises anything
        raise DeviceError(
            f"{module} cannot be imported ({error}); it comes with edgesight's [{extra}] extra"
        ) from error


def require_onnx(purpose: str) -> None:
    """Phones and 32-bit boards have no wheel of it."""
    try:
        importlib.import_module("onnx")
    except ImportError as error:
        raise DeviceError(
            f"{purpose} needs the onnx package ({error}); do it on another machine. What "
            "`edgesight pack` and `edgesight export` make there runs here"
        ) from error
