"""The comparison is only fair if the peers' pipeline does the whole job. Nothing is timed here."""

import edgesight as es
import pytest
import toy_ears as ears
from support import ZOO, assert_same_rows


@pytest.mark.parametrize("name", ["nano", *ZOO])
def test_the_onnxruntime_pipeline_finds_the_same_boxes(name, load, photo, tmp_path):
    from benchmarks.peers.pipeline import Job
    from benchmarks.peers.runtimes import PEERS

    frame = photo if name.startswith("ulfg") else photo[:470, :630].copy()
    expected = load(name, precision="fp32").replace(size="published").detect(frame)
    peer = PEERS["onnxruntime fp32"](Job(name, frame.shape[1::-1]), [frame], tmp_path)
    assert_same_rows(peer(frame), expected.xyxy, 0.5)


@pytest.mark.parametrize("size", [(40, 70), (301, 203)])
def test_the_onnxruntime_pipeline_gives_the_same_embedding(size, tmp_path):
    from benchmarks.peers.pipeline import EarJob
    from benchmarks.peers.runtimes import EAR_PEERS

    model, (crop,) = str(ears.save(tmp_path, ears.hybrid())), ears.crops(1, size=size)
    peer = EAR_PEERS["onnxruntime fp32"](EarJob(model), [crop], tmp_path)
    assert peer(crop) @ es.EarRecognizer(model).embed(crop) > 0.9999
