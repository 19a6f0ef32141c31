"""The face detector."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from edgesight import _core
from edgesight.backends.loading import Runtime
from edgesight.core.detections import Detections
from edgesight.core.errors import ArgumentError, ImageError, check_choice
from edgesight.core.frames import PIXEL_FORMATS
from edgesight.core.workers import ObjectPool, map_in_order
from edgesight.media.inputs import read_frame, read_reduced_frame
from edgesight.zoo import embedded

if TYPE_CHECKING:
    from edgesight.core.frames import ImageLike
    from edgesight.tasks.profiling import Profile

DEFAULT_MODEL = embedded.NAME


class Pass(NamedTuple):
    """One run of the network. Rectangles are x, y, width and height."""

    source: tuple[int, int, int, int]
    size: tuple[int, int]
    content: tuple[int, int, int, int]  # where `source` lands in the network's input
    flipped: bool
    keeps_from: float  # the smallest face that a coarse pass reports, or 0


class Plan(NamedTuple):
    passes: list[Pass]
    smallest_face: float


class Detector:
    """Finds faces. Threads may share one, and it can be pickled.

    Args:
        model: A zoo name, the path of a manifest, a bundle or a .tflite file, or the bytes of
            one of the last two. None is the embedded model.
        backend: "native", "onnxruntime" or "litert".
        device: "cpu"; with onnxruntime also "cuda" or "tensorrt"; with litert also
            "delegate:LIBRARY".
        precision: "fp32", "int8", or "auto" for int8 where it is faster and accurate.
        threads: Cores for one frame in `detect`, and frames at once in `detect_batch`.
        size: "auto", "published", or the (width, height) that images are fitted into.
        min_face: The smallest face wanted, in pixels of the image. Larger is faster.
        max_pixels: A budget: one pass, shrunk until the network's input has at most this area.
        scales: Multiples of the size at which to look. The results are merged by NMS.
        flip: Whether to look at the mirror image too.
        score_threshold: The lowest confidence reported. None takes the model's.
        nms_threshold: The overlap above which the weaker box is dropped. None takes the model's.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | None = None,
        *,
        backend: str = "native",
        device: str = "cpu",
        precision: str = "auto",
        threads: int = 1,
        size: str | tuple[int, int] = "auto",
        min_face: float | None = None,
        max_pixels: int | None = None,
        scales: Iterable[float] = (1,),
        flip: bool = False,
        score_threshold: float | None = None,
        nms_threshold: float | None = None,
    ) -> None:
        self._settings: dict[str, Any] = {
            "size": size,
            "min_face": min_face,
            "max_pixels": max_pixels,
            "scales": scales,
            "flip": flip,
            "score_threshold": score_threshold,
            "nms_threshold": nms_threshold,
        }
        self._configure(Runtime(model, _core.Task.BOXES, backend, device, precision, threads))

    def _configure(self, runtime: Runtime) -> None:
        self._runtime = runtime
        model, settings = runtime.model, self._settings
        self.name = model.name
        self.classes = tuple(model.classes)
        self.backend, self.threads = runtime.backend, runtime.threads
        self.precision = runtime.precision
        self.isa = model.isa
        self.evaluation_thresholds = tuple(round(x, 6) for x in model.evaluation_thresholds)
        self.score_threshold, self.nms_threshold = (
            round(default, 6) if settings[name] is None else float(settings[name])
            for name, default in zip(
                ("score_threshold", "nms_threshold"), model.operating_thresholds, strict=True
            )
        )
        for name in ("min_face", "max_pixels"):
            if settings[name] is not None and not settings[name] > 0:
                raise ArgumentError(f"{name} must be a positive number of pixels")
        settings["scales"] = _scale_list(settings["scales"])
        options = partial(
            _core.DetectorOptions,
            model,
            *_size_mode(settings["size"]),
            settings["min_face"] or 0,
            settings["max_pixels"] or 0,
            settings["scales"],
            bool(settings["flip"]),
            self.score_threshold,
            self.nms_threshold,
        )
        self._options, alone = options(self.threads), options(1)
        self._pipelines = ObjectPool(partial(_core.Detector, model, self._options, runtime.infer))
        self._batch_pipelines = (
            self._pipelines
            if self.threads == 1
            else ObjectPool(partial(_core.Detector, model, alone, runtime.infer_alone))
        )

    def replace(self, **settings: Any) -> Detector:
        """A detector with other sizing or thresholds, which shares this one's loaded model."""
        if unknown := settings.keys() - self._settings.keys():
            raise ArgumentError(
                f"replace() takes {', '.join(self._settings)}, not {', '.join(sorted(unknown))}"
            )
        other = Detector.__new__(Detector)
        other.__setstate__((self._runtime, self._settings | settings))
        return other

    def for_blurring(self) -> Detector:
        """This detector, set to miss as little as it can. Settings that were given are kept.

        Its threshold is the geometric mean of the model's usual and evaluation thresholds, and it
        never shrinks an image.
        """
        settings, changes = self._settings, {}
        if settings["score_threshold"] is None:
            lowest = min(self.evaluation_thresholds[0], self.score_threshold)
            changes["score_threshold"] = round(math.sqrt(lowest * self.score_threshold), 6)
        if settings["size"] == "auto" and not settings["min_face"] and not settings["max_pixels"]:
            changes["min_face"] = self._runtime.model.smallest_face
        return self.replace(**changes)

    def on_one_thread(self) -> Detector:
        """A twin that gives each image one core, for callers with threads of their own."""
        twin = Detector.__new__(Detector)
        vars(twin).update(vars(self), threads=1, _pipelines=self._batch_pipelines)
        return twin

    def __getstate__(self) -> tuple[Runtime, dict[str, Any]]:
        return self._runtime, self._settings

    def __setstate__(self, state: tuple[Runtime, dict[str, Any]]) -> None:
        runtime, self._settings = state
        self._configure(runtime)

    def __repr__(self) -> str:
        return f"<Detector {self.name}: {self.backend}, {self.precision}, {self.isa}>"

    def detect(
        self,
        image: ImageLike,
        pixel_format: str = "bgr",
        rotation: int = 0,
        mirror: bool = False,
        bit_depth: int | None = None,
    ) -> Detections:
        """Find the faces in an array, `Planes`, a PIL image, a file or encoded bytes.

        Args:
            pixel_format: For arrays: bgr, rgb, nv12, nv21, i420 or yuyv.
            rotation: The clockwise turn that makes the image upright: 0, 90, 180 or 270.
            mirror: Whether to flip it left to right after that. Results are in the pixels of
                the turned and mirrored image.
            bit_depth: How many bits of a uint16 image are used. None goes by its brightest
                sample.
        """
        if isinstance(image, (str, bytes, os.PathLike)) and self._settings["size"] != "published":
            check_choice("pixel_format", pixel_format, PIXEL_FORMATS)
            return self._detect_file(image, rotation, mirror, bit_depth)
        frame = read_frame(image, pixel_format, bit_depth)
        return Detections(
            *self._pipelines.call(_core.Detector.detect, frame, rotation, mirror, None)
        )

    def _detect_file(
        self,
        file: str | bytes | os.PathLike[str],
        rotation: int,
        mirror: bool,
        bit_depth: int | None,
    ) -> Detections:
        order = -1 if rotation in (90, 270) else 1
        frame, size = read_reduced_frame(
            file, lambda size: _finest_scale(self.plan(*size[::order])), bit_depth
        )
        detect = _core.Detector.detect_reduced
        return Detections(*self._pipelines.call(detect, frame, rotation, mirror, *size[::order]))

    def detect_near(
        self, image: ImageLike, boxes: Sequence[Sequence[float]], pixel_format: str = "bgr"
    ) -> Detections:
        """Look only around these boxes, or at the whole image where that is less work."""
        frame = read_frame(image, pixel_format)
        return Detections(*self._pipelines.call(_core.Detector.detect_near, frame, boxes))

    def detect_batch(
        self,
        images: Iterable[ImageLike],
        pixel_format: str = "bgr",
        rotation: int = 0,
        mirror: bool = False,
        bit_depth: int | None = None,
    ) -> list[Detections]:
        """Like `detect` for each image, with one image on each of the detector's threads."""
        one_array = getattr(images, "shape", ())[2:] in ((3,), (4,))
        if one_array or isinstance(images, (str, bytes, os.PathLike)):
            raise ImageError("detect_batch takes a list of images; for one image, use detect")
        detect, options = self.on_one_thread().detect, (pixel_format, rotation, mirror, bit_depth)
        return list(map_in_order(lambda image: detect(image, *options), images, self.threads))

    def detect_without(
        self, image: ImageLike, omissions: Iterable[Sequence[int]], pixel_format: str = "bgr"
    ) -> list[Detections]:
        """The faces without each list of the plan's passes, then with all. Each pass runs once."""

        def run(pipeline: _core.Detector) -> list[Detections]:
            frame = read_frame(image, pixel_format)
            whole = pipeline.detect(frame, 0, False, None)
            fewer = [pipeline.merge(frame, left_out) for left_out in omissions]
            return [Detections(*found) for found in (*fewer, whole)]

        return self._pipelines.call(run)

    def plan(self, width: int, height: int) -> Plan:
        """The passes that an image of this size takes, and the smallest face that they find."""
        passes, smallest_face, *_ = self._runtime.model.plan(self._options, width, height)
        return Plan([Pass(*fields) for fields in passes], smallest_face)

    def second_looks(self, width: int, height: int) -> list[tuple[int, int]]:
        """The input's size for each second look that an image of this size may take."""
        *_, count, side = self._runtime.model.plan(self._options, width, height)
        return [(side, side)] * count

    def profile(self, image: ImageLike, pixel_format: str = "bgr", runs: int = 20) -> Profile:
        """Time each stage and each layer on one thread. Print the result for a table."""
        from edgesight.tasks.profiling import measure

        frame = read_frame(image, pixel_format)
        detect = partial(self._batch_pipelines.call, _core.Detector.detect, frame, 0, False)
        return measure(self._runtime.model, detect, runs)


def _finest_scale(plan: Plan) -> float:
    return max(each.content[i] / each.source[i] for each in plan.passes for i in (2, 3))


def _scale_list(scales: Any) -> list[float]:
    try:
        return list(dict.fromkeys(float(+scale) for scale in scales))
    except TypeError:
        raise ArgumentError(f"scales must be a list of numbers, not {scales!r}") from None


def _size_mode(size: Any) -> tuple[_core.SizeMode, int, int]:
    if isinstance(size, str) and size in ("auto", "published"):
        return _core.SizeMode.__members__[size.upper()], 0, 0
    try:
        width, height = (min(max(operator.index(side), 0), 2**30) for side in size)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"size must be 'auto', 'published' or (width, height), not {size!r}"
        ) from None
    return _core.SizeMode.GIVEN, width, height
