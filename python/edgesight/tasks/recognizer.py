"""The ear recogniser."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from edgesight import _core
from edgesight.backends.loading import Runtime
from edgesight.core.errors import ImageError, named_error
from edgesight.core.frames import is_batch
from edgesight.core.workers import ObjectPool, map_in_order
from edgesight.media.inputs import read_frame

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgesight.core.frames import ImageLike
    from edgesight.tasks.profiling import Profile

DEFAULT_MODEL = "edgeear-earvn"


class EarRecognizer:
    """Turns cropped ears into embeddings. Threads may share one, and it can be pickled.

    Args:
        model: A zoo name, the path of a manifest, a bundle or a .tflite file, or the bytes of
            one of the last two.
        backend: "native", "onnxruntime" or "litert".
        device: "cpu"; with onnxruntime also "cuda" or "tensorrt"; with litert also
            "delegate:LIBRARY".
        precision: "fp32", "int8", or "auto" for int8 where it is faster and accurate.
        threads: Cores for one image, and images at once for a list.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | None = DEFAULT_MODEL,
        *,
        backend: str = "native",
        device: str = "cpu",
        precision: str = "auto",
        threads: int = 1,
    ) -> None:
        source = DEFAULT_MODEL if model is None else model
        self.__setstate__(
            Runtime(source, _core.Task.EMBEDDING, backend, device, precision, threads)
        )

    def __getstate__(self) -> Runtime:
        return self._runtime

    def __setstate__(self, runtime: Runtime) -> None:
        self._runtime, model = runtime, runtime.model
        self.name = model.name
        self.backend, self.threads = runtime.backend, runtime.threads
        self.precision = runtime.precision
        self.isa = model.isa
        self.embedding_length, digest, curve = model.embedding
        self.weights_id = digest.hex()
        self.false_match_curve = tuple(curve)
        self.matching = model.matching
        self._pipelines = ObjectPool(partial(_core.Embedder, model, self.threads, runtime.infer))
        self._batch_pipelines = (
            self._pipelines
            if self.threads == 1
            else ObjectPool(partial(_core.Embedder, model, 1, runtime.infer_alone))
        )

    def __repr__(self) -> str:
        return f"<EarRecognizer {self.name}: {self.backend}, {self.precision}, {self.isa}>"

    def embed(
        self,
        image: ImageLike | Iterable[ImageLike],
        pixel_format: str = "bgr",
        rotation: int = 0,
        mirror: bool = False,
        bit_depth: int | None = None,
    ) -> NDArray[np.float32]:
        """A crop's embedding, of unit length; for a list of crops, one in each row.

        Images and their options are those of `Detector.detect`. A blank or tiny crop raises
        `ImageError`.
        """

        def embed_one(pipelines: ObjectPool[_core.Embedder], crop: Any) -> NDArray[np.float32]:
            frame = read_frame(crop, pixel_format, bit_depth)
            try:
                return pipelines.call(_core.Embedder.embed, frame, rotation, mirror, None)
            except ImageError as error:
                if not isinstance(crop, (str, os.PathLike)):
                    raise
                raise named_error(error, crop) from None

        if not is_batch(image):
            return embed_one(self._pipelines, image)
        rows = map_in_order(partial(embed_one, self._batch_pipelines), image, self.threads)
        return np.fromiter(rows, np.dtype((np.float32, (self.embedding_length,))))

    def profile(self, image: ImageLike, pixel_format: str = "bgr", runs: int = 20) -> Profile:
        """Time each stage and each layer on one thread. Print the result for a table."""
        from edgesight.tasks.profiling import measure

        frame = read_frame(image, pixel_format)
        embed = partial(self._batch_pipelines.call, _core.Embedder.embed, frame, 0, False)
        return measure(self._runtime.model, embed, runs)
