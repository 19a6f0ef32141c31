"""Fast face detection for small computers."""

import importlib
from typing import TYPE_CHECKING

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

# These are imported when first used, since most need Pillow. So they are not in `__all__`.
_LATER = {
    "Stream": "streams",
    "Tracker": "tracking",
    "VideoFrame": "streams",
    "align_faces": "media.crops",
    "anonymize": "media.blur",
    "blur_faces": "media.blur",
    "crop_faces": "media.crops",
    "detect_files": "folders",
    "draw_faces": "media.draw",
    "record": "media.recording",
    "stream": "streams",
}
if TYPE_CHECKING:
    from edgesight.folders import detect_files as detect_files
    from edgesight.media.blur import anonymize as anonymize
    from edgesight.media.blur import blur_faces as blur_faces
    from edgesight.media.crops import align_faces as align_faces
    from edgesight.media.crops import crop_faces as crop_faces
    from edgesight.media.draw import draw_faces as draw_faces
    from edgesight.media.recording import record as record
    from edgesight.streams import Stream as Stream
    from edgesight.streams import VideoFrame as VideoFrame
    from edgesight.streams import stream as stream
    from edgesight.tracking import Tracker as Tracker
else:

    def __getattr__(name):
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)

    def __dir__():
        return [*globals(), *_LATER]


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
