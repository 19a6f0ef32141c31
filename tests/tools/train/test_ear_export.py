"""The whole of EdgeEar, from PyTorch to each back end."""

import cv2
import edgesight as es
import numpy as np
import pytest
import toy_ears as ears

pytest.importorskip("torch")

import torch
from edgesight.tools.train.ear.export import export
from edgesight.tools.train.ear.network import EdgeEar


@pytest.mark.parametrize("options", [{}, {"edgeface_gamma": 0.6, "depths": (1, 1, 1, 1)}])
def test_embeddings_match_pytorchs(options, tmp_path):
    torch.manual_seed(0)
    network, images = EdgeEar(**options).eval(), ears.crops(28, size=(128, 128))
    paths = [tmp_path / f"{index}.png" for index in range(24)]
    for path, image in zip(paths, images[4:], strict=True):
        cv2.imwrite(str(path), image)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
        planes = torch.tensor(np.array(images[:4])).flip(-1).permute(0, 3, 1, 2) / 127.5 - 1
        expected = torch.nn.functional.normalize(network(planes)).numpy()
    export(network, tmp_path / "ear.toml", ears.CURVE, paths)

    def embed(**settings):
        return es.EarRecognizer(tmp_path / "ear.toml", **settings).embed(images[:4])

    np.testing.assert_allclose(embed(backend="onnxruntime"), expected, atol=1e-5)
    np.testing.assert_allclose(embed(precision="fp32"), expected, atol=1e-5)
    assert (embed(precision="int8") * expected).sum(1).mean() > 0.995
    alone = es.EarRecognizer(tmp_path / "ear.toml", precision="int8", threads=3).embed(images[0])
    np.testing.assert_array_equal(alone, embed(precision="int8")[0])
