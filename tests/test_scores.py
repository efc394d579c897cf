import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.study import paired_interval
from gaeor_mm.evaluation.scores import Outcome, outcome, summarise, wilson


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval_is_scipys(total, share):
    hits = round(share * total)
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson(hits, total) == pytest.approx([100 * end for end in expected], abs=1e-4)


@given(st.lists(st.sampled_from([0.0, 0.1, 0.3]), min_size=1, max_size=8))
def test_ranks_are_those_of_a_stable_sort(values):
    order = sorted(range(len(values)), key=lambda index: -values[index])
    assert [outcome(np.array(values), label).rank for label in order] == list(range(len(values)))


def test_a_model_that_gives_nan_is_never_right():
    assert outcome(np.full(8, np.nan), 0).rank >= 5


def test_scores_of_a_worked_example():
    ranks = [(0.95, 0), (0.95, 4), (0.25, 0), (0.25, 5)]
    scores = summarise([Outcome(0, 0, *item) for item in ranks])
    assert (scores["top1"], scores["top5"], scores["ece"]) == pytest.approx((50, 75, 0.35))


def test_the_paired_interval_has_the_width_of_theory():
    gain = np.random.default_rng(0).normal(3, 10, (1, 400))
    low, high = paired_interval(gain, [str(i) for i in range(400)])
    assert (low + high) / 2 == pytest.approx(gain.mean(), abs=0.1)
    assert high - low == pytest.approx(2 * 1.96 * gain.std() / 20, rel=0.1)
