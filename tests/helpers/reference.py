"""The published detectors as their authors run them: the whole ONNX file, OpenCV and NumPy."""

import math

import cv2
import numpy as np
import onnxruntime

_SSD_SIDES = [[10, 16, 24], [32, 48], [64, 96], [128, 192, 256]]
_FILES = {
    "yunet-n": "yunet_n_dynamic.onnx",
    "yunet-s": "yunet_s_dynamic.onnx",
    "yufacedetectnet": "YuFaceDetectNet.onnx",
    "ulfg-slim-320": "version-slim-320.onnx",
    "ulfg-rfb-320": "version-RFB-320.onnx",
    "ulfg-rfb-640": "version-RFB-640.onnx",
    "ulfg-masked-640": "RFB-640-masked_face-v2.onnx",
    "faceboxes": "faceboxes_reference.onnx",
    "retinaface-mnet": "retinaface_mbnet0.25.onnx",
}

# From a plain onnxruntime pipeline with each model's published settings.
PLAIN = {
    "yunet-n": (0.8793, 0.8788, 0.8198),
    "yunet-s": (0.8735, 0.8659, 0.7557),
    "yufacedetectnet": (0.8400, 0.8320, 0.7180),
    "ulfg-slim-320": (0.7633, 0.6627, 0.3466),
    "ulfg-rfb-320": (0.7921, 0.6982, 0.3899),
    "ulfg-rfb-640": (0.8582, 0.8340, 0.5708),
    "faceboxes": (0.8266, 0.7624, 0.3496),
    "retinaface-mnet": (0.9058, 0.8833, 0.7209),
}


def run_onnx(model, pixels):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model, options)
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
    results = session.run(None, {session.get_inputs()[0].name: planes})
    return dict(zip([output.name for output in session.get_outputs()], results, strict=True))


def plain_priors(width, height, steps, sides, dense=None, rounding=math.ceil):
    priors = []
    for step, level in zip(steps, sides, strict=True):
        for row, column in np.ndindex(rounding(height / step), rounding(width / step)):
            for side in level:
                n = (dense or {}).get(side)
                shifts = [k / n for k in range(n)] if n else [0.5]
                priors += [
                    ((column + x) * step, (row + y) * step, side, side)
                    for y in shifts
                    for x in shifts
                ]
    return np.array(priors)


def plain_boxes(deltas, priors, variances=(0.1, 0.2)):
    centres = priors[:, :2] + variances[0] * deltas[:, :2] * priors[:, 2:]
    sizes = priors[:, 2:] * np.exp(variances[1] * deltas[:, 2:])
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def plain_points(deltas, priors, variance=0.1):
    return np.tile(priors[:, :2], 5) + variance * deltas * np.tile(priors[:, 2:], 5)


def candidates(name, folder, bgr):
    """Every anchor's box, confidence, landmarks and class."""
    path, (height, width) = folder / _FILES[name], bgr.shape[:2]
    if name.startswith("yunet"):
        out = run_onnx(path, np.pad(bgr, ((0, -height % 32), (0, -width % 32), (0, 0))))
        cls, obj, box, kps = (
            np.vstack([out[f"{field}_{stride}"][0] for stride in (8, 16, 32)])
            for field in ("cls", "obj", "bbox", "kps")
        )
        padded = (width + -width % 32, height + -height % 32)
        cells = plain_priors(*padded, (8, 16, 32), ([8], [16], [32]))
        cells[:, :2] -= cells[:, 2:] / 2
        return (
            plain_boxes(box, cells, (1, 1)),
            np.sqrt(cls * obj)[:, 0],
            plain_points(kps, cells, 1),
            0,
        )
    if name == "yufacedetectnet":
        out = run_onnx(path, bgr)
        priors = plain_priors(
            width + width % 2, height + height % 2, (8, 16, 32, 64), _SSD_SIDES, None, int
        )
        scores = np.sqrt(out["conf"][:, 1] * out["iou"][:, 0].clip(0, 1))
        return (
            plain_boxes(out["loc"][:, :4], priors),
            scores,
            plain_points(out["loc"][:, 4:], priors),
            0,
        )
    if name.startswith("ulfg"):
        size = (320, 240) if "320" in name else (640, 480)
        out = run_onnx(path, (cv2.resize(bgr, size)[..., ::-1] - 127.0) / 128)
        faces = out["scores"][0, :, 1:]
        return out["boxes"][0] * [width, height, width, height], faces.sum(1), None, faces.argmax(1)
    out = run_onnx(path, bgr - np.array([104.0, 117, 123]))
    if name == "faceboxes":
        priors = plain_priors(
            width, height, (32, 64, 128), ([32, 64, 128], [256], [512]), {32: 4, 64: 2}
        )
        return plain_boxes(out["loc"][0], priors), out["conf"][0, :, 1], None, 0
    priors = plain_priors(width, height, (8, 16, 32), ([16, 32], [64, 128], [256, 512]))
    return (
        plain_boxes(out["loc"][0], priors),
        out["conf"][0, :, 1],
        plain_points(out["iou"][0], priors),
        0,
    )


def rows_above(threshold, size, boxes, scores, points=None):
    """As support.as_rows gives them with no NMS: clipped, and without empty boxes."""
    clipped = np.clip(boxes, 0, [*size, *size])
    kept = (scores >= threshold) & ((clipped[:, 2:] - clipped[:, :2]).min(1) >= 1)
    return np.hstack([clipped, 100 * scores[:, None], *([] if points is None else [points])])[kept]


def gap_near(scores, target):
    """A threshold that no score is close to, so that rounding cannot change who passes."""
    near = np.sort(scores[np.argsort(np.abs(scores - target))[:20]])
    widest = np.diff(near).argmax()
    return float(near[widest : widest + 2].mean())
