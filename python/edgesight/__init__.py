"""Fast face detection for small computers."""

import importlib
from typing import TYPE_CHECKING

from edgesight import _core, ops
from edgesight._core import instruction_sets
from edgesight.core.detections import Detections, Face
from edgesight.core.errors import (
    ArgumentError,
    DeviceError,
    EdgesightError,
    GalleryError,
    ImageError,
    ModelError,
)
from edgesight.core.forks import delay_fork as _delay_fork
from edgesight.core.frames import Planes
from edgesight.tasks.detector import Detector

# These are imported when first used, for a quick start. `__all__` has those that need no Pillow.
_LATER = {
    "EarRecognizer": "tasks.recognizer",
    "Gallery": "tasks.gallery.gallery",
    "Match": "tasks.gallery.gallery",
    "Stream": "tasks.streams",
    "Tracker": "tasks.tracking",
    "VideoFrame": "tasks.video_frame",
    "align_faces": "media.crops",
    "anonymize": "tasks.anonymize.stills",
    "blur_faces": "tasks.anonymize.stills",
    "crop_faces": "media.crops",
    "detect_files": "tasks.detect_files",
    "draw_faces": "media.draw",
    "record": "media.recording",
    "stream": "tasks.streams",
}
if TYPE_CHECKING:
    from edgesight.media.crops import align_faces as align_faces
    from edgesight.media.crops import crop_faces as crop_faces
    from edgesight.media.draw import draw_faces as draw_faces
    from edgesight.media.recording import record as record
    from edgesight.tasks.anonymize.stills import anonymize as anonymize
    from edgesight.tasks.anonymize.stills import blur_faces as blur_faces
    from edgesight.tasks.detect_files import detect_files as detect_files
    from edgesight.tasks.gallery.gallery import Gallery, Match
    from edgesight.tasks.recognizer import EarRecognizer
    from edgesight.tasks.streams import Stream as Stream
    from edgesight.tasks.streams import stream as stream
    from edgesight.tasks.tracking import Tracker as Tracker
    from edgesight.tasks.video_frame import VideoFrame as VideoFrame
else:

    def __getattr__(name):
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with _delay_fork:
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
