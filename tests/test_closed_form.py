import numpy as np
import pytest
import torch
import torch.nn.functional as F

from gaeor_mm.models.calibration import HeldOut, as_if_complete, calibrate, cross_validate
from gaeor_mm.models.closed_form import fit_discriminant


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
    held = cross_validate(*twice, torch.arange(100).repeat_interleave(2), 20)
    assert len(held.labels) == 200
    assert (held.cosines.argmax(dim=1) == held.labels).float().mean() < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_cross_validation_counts_each_classs_groups(seed):
    torch.manual_seed(seed)
    labels, groups = torch.randint(8, (40,)), torch.randint(15, (40,))
    held = cross_validate(torch.randn(40, 1, 3), labels, groups, 8)
    expected = {}
    for image, (label, group) in enumerate(zip(labels.tolist(), groups.tolist())):
        own = set(groups[labels == label].tolist())
        if elsewhere := {other for other in own if other % 6 != group % 6}:
            expected[image] = [label, len(elsewhere), len(own)]
    found = torch.stack([held.labels, held.learned, held.available], dim=1).tolist()
    assert dict(zip(held.images.tolist(), found)) == expected


@pytest.mark.parametrize(("learned", "available"), [(1, 2), (2, 3), (4, 8)])
@pytest.mark.parametrize("noise", [0.5, 2.0])
def test_completing_a_class_gains_what_more_images_do(learned, available, noise):
    images = torch.randn(60, 1, 3000) + noise * torch.randn(60, available + 1, 3000)
    part, whole = (
        F.normalize(images[:, -1]) @ F.normalize(images[:, :n].mean(dim=1)).T
        for n in (learned, available)
    )
    labels, ones = torch.arange(60), torch.ones(60, dtype=torch.long)
    completed = as_if_complete(HeldOut(part, labels, labels, learned * ones, available * ones))
    gain, real = ((cosines - part).diagonal().mean().item() for cosines in (completed, whole))
    assert gain == pytest.approx(real, rel=0.1)
    assert torch.equal(completed.fill_diagonal_(0), part.fill_diagonal_(0))


def test_calibration_recovers_the_true_scale():
    cosines, ones = torch.rand(4000, 6), torch.ones(4000)
    labels = torch.distributions.Categorical(logits=12 * cosines).sample()
    scale, floor = calibrate(HeldOut(cosines, labels, torch.arange(4000), ones, ones))
    assert scale == pytest.approx(12, rel=0.12)
    assert (scale * cosines.amax(dim=1) < floor).float().mean() == pytest.approx(0.05, abs=0.002)
