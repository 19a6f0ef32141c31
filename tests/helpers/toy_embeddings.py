"""A stand-in recogniser, so that the gallery is tested apart from any network."""

import numpy as np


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
