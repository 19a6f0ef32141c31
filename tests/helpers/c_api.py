"""The C API through ctypes, as another language would bind it."""

import ctypes as c
from ctypes import POINTER, byref, c_char_p, c_double, c_float, c_int32, c_size_t, c_void_p

import edgesight as es
import numpy as np

STATUSES = ("ok", "argument", "image", "model", "device", "memory", "system")
FORMATS = (None, "bgr", "rgb", "nv12", "nv21", "i420", "yuyv", "uyvy", "yv12", "i422", "i444")
FORMATS += ("gray", "bgra", "rgba", "argb", "abgr", "rgb_planar")


def fields(*groups):
    return [(name, kind) for kind, names in groups for name in names.split()]


class Plane(c.Structure):
    _fields_ = fields((c_void_p, "data"), (c.c_ssize_t, "row_stride pixel_stride"))


class Image(c.Structure):
    _fields_ = fields(
        (c_size_t, "struct_size"),
        (c_int32, "width height format yuv bit_depth rotation mirror"),
        (Plane * 3, "planes"),
    )


class Options(c.Structure):
    _fields_ = fields(
        (c_size_t, "struct_size"),
        (c_int32, "threads"),
        (c_float, "score_threshold nms_threshold"),
        (c_int32, "published width height"),
        (c_float, "min_face"),
        (c_int32, "max_pixels flip"),
        (c_size_t, "scale_count"),
        (POINTER(c_double), "scales"),
    )


class Faces(c.Structure):
    _fields_ = fields(
        (c_size_t, "count"),
        (POINTER(c_float), "boxes confidences"),
        (POINTER(c_int32), "class_ids"),
        (c_size_t, "landmark_count"),
        (POINTER(c_float), "landmarks"),
    )


class Info(c.Structure):
    _fields_ = fields(
        (c_char_p, "name isa"),
        (c_int32, "precision"),
        (c_size_t, "class_count"),
        (POINTER(c_char_p), "classes"),
        (c_float, "score_threshold nms_threshold"),
        (c_size_t, "embedding_length"),
        (c_char_p, "weights_id"),
        (c_size_t, "false_match_count"),
        (POINTER(c_double * 2), "false_match_curve"),
    )


class MatcherOptions(c.Structure):
    _fields_ = fields((c_size_t, "struct_size"), (c_double, "false_match_rate threshold"))


class MatchResult(c.Structure):
    _fields_ = fields((c.c_int64, "person"), (c_double, "score threshold"), (c_int32, "accepted"))

    def as_match(self):
        return es.Match(str(self.person), self.score, bool(self.accepted), self.threshold)


class Refused(Exception):
    """Its text is the status, then the message."""


def image(pixel_format, *arrays, strided=True, **given):
    """Each array is a plane. Unless `strided`, the strides are left at zero."""
    height, width = arrays[0].shape[:2]
    given = {"struct_size": c.sizeof(Image), "width": width, "height": height} | given
    made = Image(format=FORMATS.index(pixel_format), **given)
    for index, array in enumerate(arrays):
        made.planes[index] = Plane(array.ctypes.data, *array.strides[: 2 * strided])
    made.arrays = arrays
    return made


def options(scales=(), **given):
    if scales:
        given |= {"scale_count": len(scales), "scales": (c_double * len(scales))(*scales)}
    return Options(**{"struct_size": c.sizeof(Options)} | given)


class Library:
    def __init__(self, path):
        self.raw = c.CDLL(str(path))
        self.raw.edgesight_error_message.restype = self.raw.edgesight_version.restype = c_char_p
        self.raw.edgesight_model_describe.restype = POINTER(Info)
        self._handles = []

    def call(self, function, *arguments):
        if status := getattr(self.raw, f"edgesight_{function}")(*arguments):
            raise Refused(f"{STATUSES[status]}: {self.raw.edgesight_error_message().decode()}")

    def _make(self, function, *arguments):
        self._handles.append((function.split("_")[0], handle := c_void_p()))
        self.call(function, *arguments, byref(handle))
        return handle

    def free_all(self):
        while self._handles:
            kind, handle = self._handles.pop()
            getattr(self.raw, f"edgesight_{kind}_free")(handle)

    def model(self, bundle, precision=0):
        return self._make("model_load", bundle, c_size_t(len(bundle)), precision)

    def describe(self, model):
        return self.raw.edgesight_model_describe(model).contents

    def detector(self, model, settings=None):
        return self._make("detector_create", model, settings and byref(settings))

    def recognizer(self, model, threads=0):
        return self._make("recognizer_create", model, threads)

    def detect(self, detector, frame):
        found = POINTER(Faces)()
        self.call("detect", detector, byref(frame), byref(found))
        faces = found.contents
        count, points = faces.count, faces.landmark_count
        landmarks = np.float32(faces.landmarks[: count * points * 2]).reshape(count, points, 2)
        return es.Detections(
            np.float32(faces.boxes[: 4 * count]).reshape(count, 4),
            np.float32(faces.confidences[:count]),
            landmarks if points else None,
            np.int32(faces.class_ids[:count]),
        )

    def embed(self, recognizer, crop, capacity):
        values = (c_float * capacity)()
        self.call("embed", recognizer, byref(crop), values, c_size_t(capacity))
        return np.float32(values[:])

    def matcher(self, model, **given):
        settings = byref(MatcherOptions(c.sizeof(MatcherOptions), **given)) if given else None
        return self._make("matcher_create", model, settings)

    def enroll(self, matcher, person, rows):
        self.call("matcher_enroll", matcher, c.c_int64(person), rows.ctypes, c_size_t(len(rows)))

    def identify(self, matcher, embedding, count):
        results = (MatchResult * count)(MatchResult(accepted=1))
        self.call("match", matcher, embedding.ctypes, results, c_size_t(count))
        return [x.as_match() for x in results]

    def verify(self, matcher, person, embedding):
        result = MatchResult()
        self.call("match_person", matcher, c.c_int64(person), embedding.ctypes, byref(result))
        return result.as_match()
