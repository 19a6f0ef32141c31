"""A stand-in recogniser, so that the gallery is tested apart from any network."""

from base64 import b64encode

import numpy as np
from edgesight.core.manifest import Matching


class ToyEars:
    """An "image" is its own embedding."""

    name = "toy"
    false_match_curve = ((0.1, 0.3), (0.01, 0.5), (0.001, 0.6))

    def __init__(self, weights_id="a" * 64, width=512):
        self.weights_id, self.embedding_length = weights_id, width

    def embed(self, images):
        rows = np.array(list(images), np.float32)
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def random_ears(count, seed, width=512):
    """A list of embeddings that are the same on every NumPy."""
    return list(ToyEars().embed(np.random.RandomState(seed).normal(size=(count, width))))


def population(counts, noise=1.3, width=24, seed=0):
    """Shuffled embeddings of people with these numbers of images, and whose each is."""
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    rows = rng.normal(size=(len(counts), width))[people]
    rows += noise * rng.normal(size=rows.shape)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), people


def one_camera(counts, shared=0.3, own=0.35, width=192, seed=0):
    """Like `population`. Strangers' cosine is `shared`, and one person's is `own` more."""
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(len(counts)), counts)
    camera, faces, noise = (rng.normal(size=(n, width)) for n in (1, len(counts), len(people)))
    rows = shared**0.5 * camera + own**0.5 * faces[people] + (1 - shared - own) ** 0.5 * noise
    return ToyEars().embed(rows), people


def toy_matching(width):
    """The first axis is a nuisance, and the second a decoy."""
    nuisance, decoy = (b64encode(x.tobytes()).decode() for x in np.eye(2, width, dtype=np.int8))
    return Matching((0.3, 1.1), (0.2, 0.8), -0.05, [nuisance], [decoy], [0.6], (0.5, 2), 1)
