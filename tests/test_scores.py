import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.study import paired_interval
from gaeor_mm.evaluation.scores import Outcome, outcome, summarise, wilson
from gaeor_mm.models.closed_form import calibrate, cross_validate, fit_discriminant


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


def clusters(classes=20, each=5, noise=1.0):
    labels = torch.arange(classes).repeat_interleave(each)
    spread = noise * torch.randn(len(labels), 1, 12) + 0.1 * torch.randn(len(labels), 2, 12)
    return (torch.randn(classes, 12)[labels, None] + spread) * torch.arange(1, 13), labels


def test_the_closed_form_is_the_cosine_under_the_inverse_covariance():
    features, labels = clusters()
    flat = features.flatten(0, 1).double().numpy()
    standard = (flat - flat.mean(axis=0)) / flat.std(axis=0, ddof=1)
    own = labels.repeat_interleave(2).numpy()
    means = np.stack([standard[own == k].mean(axis=0) for k in range(20)])
    within = np.cov((standard - means[own]).T, bias=True)
    metric = np.linalg.inv(0.7 * within + 0.3 * np.trace(within) / 12 * np.eye(12))
    expected = [
        [x @ metric @ m / np.sqrt(x @ metric @ x * (m @ metric @ m)) for m in means]
        for x in standard[::2]
    ]
    cosines = fit_discriminant(features, labels, 20).cosines(features[:, 0])
    assert np.allclose(cosines, expected, atol=1e-4)


def test_cross_validation_never_scores_a_group_it_saw():
    features, labels = clusters(noise=1000)
    twice = features.repeat_interleave(2, dim=0), labels.repeat_interleave(2)
    cosines, truths = cross_validate(*twice, torch.arange(100).repeat_interleave(2), 20)
    assert len(truths) == 200 and (cosines.argmax(dim=1) == truths).float().mean() < 0.15


def test_calibration_recovers_the_true_scale():
    cosines = torch.rand(4000, 6)
    labels = torch.distributions.Categorical(logits=12 * cosines).sample()
    scale, floor = calibrate(cosines, labels)
    assert scale == pytest.approx(12, rel=0.12)
    assert (scale * cosines.amax(dim=1) < floor).float().mean() == pytest.approx(0.05, abs=0.002)
