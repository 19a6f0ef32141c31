"""Model labels from two detectors that err differently: a face counts where they agree."""

from pathlib import Path

import edgesight as es
import numpy as np
from edgesight.core.geometry import box_overlaps
from numpy.typing import NDArray

SAME_FACE_IOU = 0.4
# For CenterFace and RetinaFace: the least confidence heard, and the one that alone casts doubt.
HEARD, DOUBTFUL = (0.2, 0.2), (0.35, 0.85)
# Either is sure, and the other has heard of it.
SURE = (0.5, 0.9)

# A face is a row of a label file: x, y, w, h, six attributes, and five landmarks or -1.
INVALID, LANDMARKS = 7, slice(10, 20)
Rows = NDArray[np.float64]


def rows_of(xyxy: NDArray[np.floating], invalid: NDArray[np.bool_] | bool) -> Rows:
    rows = np.zeros((len(xyxy), LANDMARKS.stop))
    rows[:, :2], rows[:, 2:4] = xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]
    rows[:, INVALID], rows[:, LANDMARKS] = invalid, -1
    return rows


class Committee:
    def __init__(self) -> None:
        manifest = Path(__file__).with_name("centerface.toml")
        self._boxes = es.Detector(
            manifest, backend="onnxruntime", size="published", score_threshold=HEARD[0]
        )
        self._landmarks = es.Detector("retinaface-mnet", size="published", score_threshold=HEARD[1])

    def label(self, rgb: NDArray[np.uint8]) -> Rows:
        """Boxes are the mean of the two models', and landmarks are RetinaFace's."""
        first, second = (model.detect(rgb, "rgb") for model in (self._boxes, self._landmarks))
        overlaps = box_overlaps(first.xyxy, second.xyxy)
        mine, theirs = np.nonzero(overlaps >= SAME_FACE_IOU)
        mine, once = np.unique(mine, return_index=True)
        theirs = theirs[once]
        sure = (first.confidence[mine] >= SURE[0]) | (second.confidence[theirs] >= SURE[1])
        agreed = rows_of((first.xyxy[mine] + second.xyxy[theirs]) / 2, ~sure)
        assert second.landmarks is not None
        agreed[:, LANDMARKS] = second.landmarks[theirs].reshape(-1, 10)
        disputed = [
            np.delete(faces.xyxy, matched, 0)[np.delete(faces.confidence, matched) >= doubtful]
            for faces, matched, doubtful in zip(
                (first, second), (mine, theirs), DOUBTFUL, strict=True
            )
        ]
        return np.vstack([agreed, rows_of(np.vstack(disputed), True)])
