"""Replays the fuzzer's corpus under the sanitizers and on the other CPUs."""

import pytest
from native_builds import TARGETS, run_on
from support import ROOT

CORPUS = sorted((ROOT / "tests/fuzz/corpus").iterdir())
REFUSALS = {
    "too-many-anchors": "the decoder has more anchors than the input has pixels",
    "weights-wrap-32-bits": "the bundle is malformed: bad weights",
}


@pytest.mark.parametrize("target", TARGETS)
def test_the_corpus_does_no_harm(target):
    lines = run_on(target, "fuzz_bundle", *CORPUS).splitlines()
    outcomes = dict(zip((path.stem for path in CORPUS), lines, strict=True))
    # The seeds must reach the kernels, or the fuzzer would learn nothing from them.
    assert [outcomes[name] for name in outcomes if name.startswith("seed")] == ["ran"] * 10
    assert {name: outcomes[name] for name in REFUSALS} == REFUSALS
