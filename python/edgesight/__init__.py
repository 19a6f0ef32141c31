"""Fast face detection for small computers."""

from edgesight import _core, ops
from edgesight._core import instruction_sets
from edgesight.detections import Detections, Face
from edgesight.detector import Detector
from edgesight.ears.gallery import Gallery, Match
from edgesight.ears.recognizer import EarRecognizer
from edgesight.errors import (
    ArgumentError,
    DeviceError,
    EdgesightError,
    GalleryError,
    ImageError,
    ModelError,
)
from edgesight.frames import Planes

__version__ = _core.VERSION
__all__ = [
    "ArgumentError",
    "Detections",
    "Detector",
    "DeviceError",
    "EarRecognizer",
    "EdgesightError",
    "Face",
    "Gallery",
    "GalleryError",
    "ImageError",
    "Match",
    "ModelError",
    "Planes",
    "instruction_sets",
    "ops",
]
