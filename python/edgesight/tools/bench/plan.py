"""Chooses the cases of a sweep, the most telling first."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from edgesight.backends import BACKENDS, DELEGATE_PREFIX
from edgesight.core.errors import ModelError
from edgesight.core.manifest import Manifest
from edgesight.core.references import KINDS, Form, ModelReference
from edgesight.core.workers import usable_cores
from edgesight.tasks.detector import DEFAULT_MODEL
from edgesight.tools.bench.privacy import scrub
from edgesight.tools.bench.results import Case, Kind
from edgesight.tools.bench.scenes import EAR_SIZE
from edgesight.zoo.catalog import find_manifest, manifest_paths
from edgesight.zoo.inspection import task_of
from edgesight.zoo.tflite import original_of, require_tflite_form
from edgesight.zoo.weights import local_path, matches


class TimedModel(NamedTuple):
    source: str
    kind: Kind
    form: Form

    @property
    def reference(self) -> str | None:
        """What the native engine runs, to check the answers."""
        if self.form is not Form.TFLITE:
            return self.source
        original = original_of(ModelReference(self.form, self.source))
        return original if original and is_installed(original) else None


@dataclass(frozen=True)
class Axes:
    """The values that the user named."""

    backends: Sequence[str] = ()
    precisions: Sequence[str] = ()
    threads: Sequence[int] = ()
    sizes: Sequence[tuple[int, int]] = ()
    scenes: Sequence[str] = ()
    scenarios: Sequence[str] = ()
    rates: Sequence[float] = ()


def is_installed(name: str, form: Callable[[Manifest], Manifest] = lambda x: x) -> bool:
    """Whether it loads with no download, which damaged weights in the cache would start."""
    with suppress(ModelError, OSError):
        manifest = form(find_manifest(name))
        if path := local_path(manifest):
            return not manifest.weights.url or matches(manifest, path.read_bytes())
    return False


def has_tflite_here(source: str) -> bool:
    """Whether LiteRT can run it with no download."""
    model = ModelReference.of(source)
    return (
        model.form is Form.TFLITE if model.is_packed else is_installed(source, require_tflite_form)
    )


def installed_models() -> list[str]:
    return list(filter(is_installed, dict.fromkeys([DEFAULT_MODEL, *manifest_paths()])))


def litert_models() -> list[str]:
    return list(filter(has_tflite_here, manifest_paths()))


def name_models(sources: Sequence[str]) -> dict[str, TimedModel]:
    """By the names that they have in results. A file's folders are left out."""
    models: dict[str, TimedModel] = {}
    for source in dict.fromkeys(sources):
        model = ModelReference.of(source)
        name = source if model.form is Form.NAME else scrub(Path(source).name)
        while name in models:
            name += "'"
        models[name] = TimedModel(source, cast(Kind, KINDS[task_of(model)]), model.form)
    return models


def _base(name: str, model: TimedModel, device: str, images: str | None) -> Case:
    case = Case(name, model.kind, device=device, scene=images or "photo")
    if model.form is Form.TFLITE or device.startswith(DELEGATE_PREFIX):
        case = replace(case, backend="litert")
    if model.kind == "ear":
        return replace(case, width=EAR_SIZE[0], height=EAR_SIZE[1], scene=images or "ear")
    return case


def cross(models: dict[str, TimedModel], axes: Axes, device: str, images: str | None) -> list[Case]:
    """Every combination of the named values."""
    scenarios = [*axes.scenarios, *["paced"] * bool(axes.rates)] or ["stream"]
    cases = []
    for name, model in models.items():
        base = _base(name, model, device, images)
        faces = model.kind == "face"
        scenes = [*axes.scenes, *filter(None, [images])] if faces else []
        for scenario, (width, height), scene, backend, precision in itertools.product(
            scenarios,
            (faces and axes.sizes) or [(base.width, base.height)],
            scenes or [base.scene],
            axes.backends or [base.backend],
            axes.precisions or [base.precision],
        ):
            cases += [
                Case(
                    *(name, model.kind, backend, device, precision, threads),
                    *(width, height, scene, scenario, rate),
                )
                for threads in axes.threads or [usable_cores() if scenario == "throughput" else 1]
                for rate in ((axes.rates or [30.0]) if scenario == "paced" else [None])
            ]
    return list(dict.fromkeys(cases))


def tour(
    models: dict[str, TimedModel], device: str, images: str | None, vary_all: bool
) -> list[Case]:
    """Each model once, and one setting changed at a time: on all, or on the first of each kind."""
    cores = usable_cores()
    engines: list[dict[str, Any]] = [{"precision": "fp32"}, {"precision": "int8"}]
    engines += [
        {"threads": cores},
        *({"backend": backend} for backend in BACKENDS if backend != "litert"),
    ]
    jobs: list[dict[str, Any]] = [{"width": 320, "height": 240}, {"width": 1920, "height": 1080}]
    jobs += [{"scene": images or "crowd"}]
    jobs += [{"scenario": "throughput", "threads": cores}] * (cores > 1)

    first: list[Case] = []
    later: list[Case] = []
    rest: list[Case] = []
    for name, model in models.items():
        base = _base(name, model, device, images)
        if vary_all or all(case.kind != model.kind for case in first):
            first.append(base)
            changes = [{"threads": cores}] if base.backend == "litert" else engines
            later += [replace(base, **x) for x in changes + jobs * (model.kind == "face")]
        else:
            rest.append(base)
        untried = vary_all or all(case.backend != "litert" for case in later + rest)
        if untried and has_tflite_here(model.source):
            (later if vary_all else rest).append(replace(base, backend="litert"))
    return list(dict.fromkeys(first + later + rest))
