"""The harness's arithmetic, on made-up clocks and answers."""

import getpass
import platform

import numpy as np
import pytest
from edgesight.tools.bench import noise, scenarios
from edgesight.tools.bench.check import check_answers
from edgesight.tools.bench.privacy import scrub
from edgesight.tools.bench.results import Case, Outcome, Reading, Run
from edgesight.tools.bench.summary import summarise
from scipy import stats


class Clock:
    now = 0.0

    def wait(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(scenarios, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(scenarios, "sleep", clock.wait)
    return clock


def test_a_stream_ends_after_a_whole_round(clock):
    assert list(scenarios.back_to_back(clock.wait, [1, 2], 3.5)) == [1, 2, 1, 2]


def test_a_fixed_rate_counts_waiting_and_drops_stale_frames(clock):
    # Frame 1 ends at 3.5, so frame 2 is dropped, and frame 3 has waited for half a period.
    samples = scenarios.paced(clock.wait, [0.25, 2.5, 0.25, 0.25], 5, 1)
    assert (list(samples), clock.now) == ([0.25, 2.5, 0.75, 0.25], 5)


def run(samples, **fields):
    return Run(list(samples), len(samples), sum(samples) / 1e3, 0.5, 70, 20, 10, 30, 40, **fields)


def test_figures_follow_from_the_samples():
    readings = Reading(0, 50, 1800, 4, "none"), Reading(1, 70, 600, 6, "throttled")
    runs = run([10.0] * 50 + [15.0] * 100, readings=readings), run([20.0] * 100)
    x = summarise(Outcome(Case("m", scenario="sustained"), "ok", runs=runs))
    assert (x.fps, x.p50_ms, x.p99_ms, x.cold_start_ms, x.cpu_percent) == (62.5, 15, 20, 100, 25)
    assert (x.temperature_c, x.clock_mhz, x.throttling, x.energy_mj) == (70, 600, "throttled", 80)
    assert x.slowdown_percent == 25


def test_too_few_samples_give_no_tail_and_one_process_no_interval():
    x = summarise(Outcome(Case("m"), "ok", runs=(run([1.0] * 99),)))
    assert (x.p90_ms, x.p99_ms, x.p50_low_ms, x.power_w) == (1, None, None, None)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 9), (5, 4), (40, 40)])
def test_intervals_are_scipys(sizes):
    random = np.random.default_rng(sum(sizes))
    a, b = (random.normal(1, 0.01 * (i + 1), size) for i, size in enumerate(sizes))
    welch = stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    _, low, high = noise.ratio(np.exp(a), np.exp(b))
    assert np.log([low, high]) == pytest.approx(welch, abs=0.01 * (welch.high - welch.low))
    reach = stats.t.ppf(0.975, len(a) - 1) * stats.sem(a)
    assert np.log(noise.margin(np.exp(a))) == pytest.approx(reach, rel=0.01)


FACE, FAINT = [0.9, 0, 10, 10, 110, 110, 40, 40], [0.45, 0, 200, 10, 300, 110, 240, 40]


def changed(face, index, by):
    return [x + by * (i == index) for i, x in enumerate(face)]


@pytest.mark.parametrize(
    ("found", "passes"),
    [
        ([FACE], True),
        ([changed(FACE, 2, 5), changed(FAINT, 0, 0.06)], True),
        ([], False),
        ([FACE, FACE], False),
        ([changed(FACE, 2, 60)], False),
        ([changed(FACE, 0, -0.3)], False),
        ([changed(FACE, 1, 1)], False),
        ([changed(FACE, 6, 30)], False),
        ([changed(FACE, 3, np.nan)], False),
        ([FACE[:6]], False),
    ],
)
def test_faces_are_checked_one_to_one(found, passes):
    reference = {"threshold": 0.5, "answers": [[FACE, FAINT]]}
    assert check_answers([found], reference, "int8").passed == passes


def test_no_faces_prove_nothing_but_invented_ones_are_wrong():
    reference = {"threshold": 0.5, "answers": [[]]}
    assert check_answers([[]], reference, "fp32") is None
    assert not check_answers([[FACE]], reference, "fp32").passed


def test_embeddings_are_checked_by_cosine():
    reference = {"threshold": None, "answers": [[1.0, 0.0]]}
    assert check_answers([[0.8, 0.6]], reference, "int8").agreement == pytest.approx(0.8)
    for wrong in ([2.0, 0.0], [np.nan, 0.0]):
        assert not check_answers([wrong], reference, "int8").passed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ada/My Models/a.onnx: it is empty", "a.onnx: it is empty"),
        (r"cannot open 'C:\\Users\\Ada Byron\\a.onnx'", "cannot open 'a.onnx'"),
        ("Get https://me:pw@lab.example/a.onnx now", "Get [address] now"),
        ("ada on lab7.corp.example, lab7; nevada", "[user] on [host], [host]; nevada"),
        ("no folder /home/ada", "no folder [user]"),
    ],
)
def test_names_and_folders_are_scrubbed(text, expected, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(platform, "node", lambda: "lab7.corp.example")
    assert scrub(text) == expected
