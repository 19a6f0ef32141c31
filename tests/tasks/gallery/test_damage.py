"""One flipped bit either changes no answer or is a GalleryError."""

import re

import edgesight as es
import numpy as np
import pytest
from support import ROOT
from toy_embeddings import ToyEars, random_ears

PROBES = {"ada": random_ears(3, 0)[0], "Zoë": random_ears(1, 2)[0]}


def answers(path, exactly):
    """Each call is answered or refused by itself."""
    try:
        gallery = es.Gallery(path, ToyEars())
    except es.GalleryError:
        return [None] * 6

    def attempt(call, *arguments):
        try:
            found = call(*arguments)
        except es.GalleryError:
            return None
        if isinstance(found, es.Match) and not exactly:
            return found.name, found.accepted
        return found

    def best(probe):
        return gallery.identify(probe)[0]

    def changed():
        gallery.enroll("bob", random_ears(3, 1))
        gallery.remove("ada")
        return gallery.people()

    return [
        attempt(gallery.people),
        *(attempt(gallery.verify, *x) for x in PROBES.items()),
        *(attempt(best, x) for x in PROBES.values()),
        attempt(changed),
    ]


def places_in_use(content):
    """Bytes in and beside runs that are not zero; of an embedding, only the ends."""
    for run in re.finditer(rb"[^\0](?:\0{0,8}[^\0])*", content):
        places = range(max(run.start() - 2, 0), min(run.end() + 2, len(content)))
        yield from places if run.start() < 16384 else {*places[:90], *places[-20:]}


@pytest.mark.parametrize("version", [1, 2])
def test_a_flipped_bit_never_gives_another_answer(version, tmp_path):
    """Version 1 has no checksums, so there a score may move a little."""
    content = (ROOT / f"tests/formats/gallery-v{version}.db").read_bytes()
    path, rng = tmp_path / "people.db", np.random.default_rng(version)
    path.write_bytes(content)
    right, refusals = answers(path, version > 1), 0
    assert None not in right
    names = [x.start() for x in re.finditer(b"ada|Zo", content)]
    for place in [*names, *rng.choice(list(places_in_use(content)), 120)]:
        spoilt = bytearray(content)
        spoilt[place] ^= 1 << rng.integers(8)
        path.write_bytes(spoilt)
        found = answers(path, version > 1)
        assert all(x in (None, y) for x, y in zip(found, right, strict=True)), place
        refusals += None in found
    assert refusals > 40
