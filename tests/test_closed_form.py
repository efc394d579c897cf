"""The discriminant, its cross-validation and its calibration, against slow and obvious versions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from gaeor_mm.collection.calibration import as_if_complete, best_scale, calibrate, stated
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.pooling import leaf_statistics
from gaeor_mm.collection.validation import HeldOut, bin_sizes, cross_validate
from gaeor_mm.evaluation.answers import Calibration, Outputs, agreement, answer, likely_set
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.fingerprints import LENGTH


def clusters(classes=20, each=5, noise=1.0, leaves=1, widths=(12,)):
    width, count = sum(widths), classes * each
    labels, images = torch.arange(count) // each, torch.arange(count * leaves) // leaves
    vectors = torch.randn(classes, width)[labels] + noise * torch.randn(count, width)
    vectors = (vectors[images] + 0.1 * torch.randn(len(images), width)) * torch.arange(1, width + 1)
    samples = [Sample(f"{n:05}", f"{label:04}") for n, label in enumerate(labels.tolist())]
    prints = (50 * torch.randn(count, LENGTH)).half().numpy()
    return Gallery.of_vectors(vectors.half(), images, widths, samples, prints)


def test_each_block_gives_the_cosine_under_its_inverse_covariance():
    features, expected = clusters(leaves=2, widths=(12, 7)), 0
    own = features.labels[features.images].numpy()
    for block in features.vectors.double().split(features.widths, dim=1):
        flat, width = block.numpy(), block.shape[1]
        standard = (flat - flat.mean(axis=0)) / flat.std(axis=0, ddof=1)
        means = np.stack([standard[own == k].mean(axis=0) for k in range(20)])
        within = np.cov((standard - means[own]).T, bias=True)
        metric = np.linalg.inv(0.7 * within + 0.3 * np.trace(within) / width * np.eye(width))
        expected += np.array(
            [
                [x @ metric @ m / np.sqrt(x @ metric @ x * (m @ metric @ m)) for m in means]
                for x in standard
            ]
        )
    whitening, means = Discriminant.solve(features)
    assert np.allclose(whitening.units(features.vectors) @ means.T, expected, atol=1e-4)


@pytest.mark.parametrize("together", ["leaves", "group", "copies"])
def test_cross_validation_never_scores_what_it_saw(together):
    features = clusters(noise=100, leaves=2)
    if together != "leaves":
        pairs = [s._replace(path=f"{s.path}{n}") for s in features.samples for n in (0, 1)]
        pairs = [s._replace(group=s.path[:5]) for s in pairs] if together == "group" else pairs
        prints = features.fingerprints.repeat(2, axis=0)
        prints = prints if together == "copies" else (50 * torch.randn(200, LENGTH)).half().numpy()
        features = replace(
            features,
            images=torch.arange(200),
            samples=pairs,
            fingerprints=prints,
            tuned=np.zeros(200, bool),
        )
    held = cross_validate(features).held
    assert held.images.tolist() == list(range(len(features.samples)))
    assert (held.rank == 0).mean() < 0.15


@pytest.mark.parametrize("classes", [6, 700])
def test_out_of_fold_rows_are_what_predicting_with_each_folds_fit_says(classes, monkeypatch):
    features = clusters(classes, each=3, leaves=2, widths=(12, 7))
    shares = torch.tensor([0.3, 0.7])
    monkeypatch.setattr("gaeor_mm.collection.validation.best_shares", lambda _: shares)
    found = Head().fit(features)
    calibration = found.calibration
    floor = calibration.scale * np.quantile(np.maximum(*cross_validate(features).leaves[1:]), 0.05)
    fold_of = torch.arange(3 * classes) % 3
    if classes == 6:  # A small set holds out a third of the classes at a time.
        fold_of = 3 * fold_of + features.draws % 3
    for fold in fold_of.unique():
        head = Head(calibration, floor)
        head.discriminant = Discriminant.solve(features, shares, fold_of[features.images] != fold)
        for image in (fold_of[:18] == fold).nonzero()[:, 0].tolist():
            said = head.answer(features.vectors[2 * image : 2 * image + 2])
            row, stated = found.out_of_fold[image], said.probabilities
            assert (row["predicted"], row["unfamiliar"]) == (stated.argmax(), said.unfamiliar)
            assert row["rank"] == (stated > stated[image // 3]).sum()
            assert (row["confidence"], row["own"]) == pytest.approx(
                (stated.max(), stated[image // 3]), rel=1e-3
            )
            if classes == 6:
                held = found.held_out_outputs(
                    features, [(image, features.vectors[2 * image : 2 * image + 2].float())]
                )[0]
                assert np.allclose(answer(held, calibration, floor).probabilities, stated)


def test_a_block_of_noise_gets_a_small_share_and_the_neck_follows_it():
    features = clusters(40, widths=(12, 12))
    features.vectors[:, 12:] = torch.randn(200, 12)
    shares = cross_validate(features).shares
    assert shares.sum() == pytest.approx(1) and shares[1] < 0.15
    fit = Discriminant.solve(features, shares)
    units = fit.whitening.units(features.vectors)
    expected = units * shares.sqrt().repeat_interleave(12)
    torch.testing.assert_close(fit.whitening(features.vectors), expected)
    torch.testing.assert_close(fit.compare(units), (expected @ fit.class_vectors().T, expected))


def test_weighing_many_blocks_of_noise_gains_no_score():
    features = clusters(30, each=2, noise=50, widths=(4,) * 40)
    assert (cross_validate(features)[0].rank < 5).mean() < 0.3


@pytest.mark.parametrize("classes", [2, 101, 102, 1938, 20_000])
def test_the_rivals_take_few_columns(classes):
    sizes = bin_sizes(classes)
    assert sizes.sum() == classes - 1 and sizes.min() == 1 and len(sizes) <= 160


def held_out(cosines, labels, learned=1, available=1):
    ones, own = torch.ones(len(labels)), cosines.gather(1, labels[:, None])[:, 0]
    rivals = cosines.scatter(1, labels[:, None], -2.0).sort(descending=True).values[:, :-1]
    columns = ones, own, ones, ones, rivals, ones, learned * ones, available * ones
    return HeldOut(*(column.numpy() for column in columns))


@pytest.mark.parametrize(("learned", "available"), [(1, 2), (2, 3), (4, 8)])
@pytest.mark.parametrize("noise", [0.5, 2.0])
def test_completing_a_class_gains_what_more_images_do(learned, available, noise):
    images = torch.randn(60, 1, 3000) + noise * torch.randn(60, available + 1, 3000)
    part, whole = (
        F.normalize(images[:, -1]) @ F.normalize(images[:, :n].mean(dim=1)).T
        for n in (learned, available)
    )
    held = held_out(part, torch.arange(60), learned, available)
    gain = (as_if_complete(held).own - held.own).mean().item()
    assert gain == pytest.approx((whole - part).diagonal().mean().item(), rel=0.1)


def test_calibration_recovers_the_true_scale_and_covers_nine_in_ten():
    cosines = torch.rand(8000, 6)
    labels = torch.distributions.Categorical(logits=12 * cosines).sample()
    held = held_out(cosines[:4000], labels[:4000])
    assert best_scale(held, 6) == pytest.approx(12, rel=0.12)
    found = calibrate(held, 6, np.quantile(held.top, 0.05))
    assert np.allclose(np.column_stack(stated(held, 6, found.scale, found.stranger)).sum(axis=1), 1)
    answers = (
        answer(Outputs(found.scale * row[None], np.ones((1, 1))), found, None)
        for row in cosines[4000:].numpy()
    )
    covered = [
        label in likely_set(a.probabilities, found)
        for a, label in zip(answers, labels[4000:].tolist())
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_copies_add_no_certainty_and_a_stranger_is_never_sure():
    assert agreement(np.eye(4).mean(0), 4) == pytest.approx(2) and agreement(np.eye(4)[1], 2) == 1
    said = answer(Outputs(np.array([[30.0, 0]]), np.ones((1, 1))), Calibration(100, -50, 0, 0), 31)
    assert said.unfamiliar and said.probabilities[0] == pytest.approx(0.5)


def test_probabilities_are_a_softmax_with_one_more_class():
    head = Head().fit(features := clusters(noise=2))
    logits = head.outputs(features.vectors).logits
    expected = softmax(np.c_[logits, np.full(100, head.calibration.stranger)], axis=1)[:, :-1]
    familiar = logits.max(axis=1) >= head.unfamiliar_below
    assert np.allclose(
        head.predict_proba(features.vectors)[familiar], expected[familiar], atol=1e-5
    )


@given(st.permutations(range(12)), st.integers(1, 11))
def test_a_gallery_is_the_same_however_it_was_gathered(order, cut):
    torch.manual_seed(0)
    images = torch.tensor([0, 0, 0, 1, 3, 3, 4, 5, 6, 6, 7, 8, 9, 11, 11])  # 2 and 10 have no leaf.
    some = clusters(4, 3)
    vectors = torch.randn(15, 12).half()
    whole = Gallery.of_vectors(vectors, images, [12], some.samples, some.fingerprints)
    joined = whole.select(order[:cut]).join(whole.select(order[cut:]))
    for place, image in enumerate(order):
        assert joined.samples[place] == whole.samples[image]
        assert torch.equal(joined.vectors[joined.images == place], whole.vectors[images == image])
    first, second = joined.ordered(), whole.ordered()
    assert (first.samples, first.classes) == (second.samples, second.classes)
    assert torch.equal(first.vectors, second.vectors) and torch.equal(first.images, second.images)


def test_leaf_statistics_are_those_of_the_cells_on_the_leaf():
    stage, leaf = torch.randn(1, 5, 4, 4), torch.zeros(1, 1, 8, 8)
    leaf[..., 2:6, :5] = 1  # all of two columns of cells, and half of a third
    cells = F.layer_norm(stage[0, :, 1:3, :3].flatten(1).T, [5]).numpy()
    weights = [1, 1, 0.5] * 2
    mean = np.average(cells, axis=0, weights=weights)
    variance = np.average((cells - mean) ** 2, axis=0, weights=weights)
    expected = [mean, np.log(variance + 1e-4), cells[[2, 5]].mean(axis=0)]
    assert np.allclose(torch.cat(leaf_statistics(stage, leaf)), expected, atol=1e-5)
