import cmath
import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmpretrain.models import LabelSmoothLoss
from support import labelled

from gaeor_mm.errors import InputError
from gaeor_mm.models import ContrastiveClsHead, ContrastiveLoss, PolarHead, SmoothCrossEntropy
from gaeor_mm.models.heads.polar import find_pattern
from gaeor_mm.models.losses.geometry import angle_loss, transfer_loss

seeds = st.integers(0, 10**6)

BLANK = torch.zeros(1, 3, 8, 8)  # an image with no ground to tell from a leaf


def slow_polar_losses(head, details):
    """Eqs. 6 to 11 for one (C, H, W) map, a cell at a time."""
    _, height, width = details.shape
    cells = [(m, n) for n in range(height) for m in range(width)]
    vector = {(m, n): details[:, n, m] for m, n in cells}
    strength = {c: (v.norm() if head.strength == "norm" else v.sum()) for c, v in vector.items()}
    x, y = max(cells, key=strength.get)
    mean = sum(strength.values()) / len(cells)
    distances, errors = [], []
    for m, n in (c for c in cells if strength[c] > mean or not head.masked):
        rho, theta = head.fc(torch.cat([vector[x, y], vector[m, n]])).relu().tolist()
        distances.append(abs(rho - math.hypot(x - m, y - n) / math.hypot(width, height)))
        if (m, n) != (x, y) or not head.circular:
            errors.append(theta - (math.atan2(y - n, x - m) + math.pi) / (2 * math.pi))
    if head.circular:
        points = [cmath.exp(2j * math.pi * error) for error in errors]
        centre = sum(points) if head.centred else 1
        spread = [abs(cmath.phase(point / centre)) / (2 * math.pi) for point in points]
    else:
        centre = sum(map(abs, errors)) / len(errors) if head.centred else 0
        spread = [abs(abs(error) - centre) for error in errors]
    return sum(distances) / len(distances), sum(spread) / len(spread)


@given(seeds, st.sampled_from(["norm", "sum"]), st.booleans(), st.booleans(), st.booleans())
def test_polar_losses_equal_the_equations(seed, strength, masked, circular, centred):
    torch.manual_seed(seed)
    head = PolarHead(6, None, strength, masked, circular, centred).double()
    torch.nn.init.normal_(head.fc.weight, std=0.1)
    details = torch.randn(2, 6, 4, 5, dtype=torch.float64)
    expected = torch.tensor([slow_polar_losses(head, image) for image in details]).mean(dim=0)
    assert [loss.item() for loss in head.loss(details, BLANK).values()] == pytest.approx(
        expected.tolist()
    )


@given(seeds, st.floats(0, 1))
def test_turning_all_targets_leaves_the_angle_loss_unchanged(seed, turn):
    torch.manual_seed(seed)
    predicted, target = torch.rand(2, 3, 20, dtype=torch.float64)
    mask = torch.rand(3, 20) > 0.3
    turned = angle_loss(predicted, (target + turn) % 1, mask, circular=True)
    torch.testing.assert_close(turned, angle_loss(predicted, target, mask, circular=True))


def test_the_printed_angle_loss_is_not_invariant():
    target, mask = torch.rand(1, 50), torch.ones(1, 50, dtype=torch.bool)
    assert angle_loss(target, (target + 0.25) % 1, mask, circular=True) < 1e-6
    assert angle_loss(target, (target + 0.25) % 1, mask, circular=False) > 0.1


def test_angles_that_cancel_have_a_bounded_gradient():
    predicted = torch.zeros(1, 4, requires_grad=True)
    angle_loss(predicted, torch.tensor([[0, 0.25, 0.5, 0.75]]), torch.ones(1, 4), True).backward()
    assert predicted.grad.abs().max() <= 0.25


@pytest.mark.parametrize("coordinates", ["polar", "cartesian"])
def test_a_flat_map_selects_nothing_and_costs_nothing(coordinates):
    details = torch.ones(1, 4, 3, 3, requires_grad=True)
    total = sum(PolarHead(4, coordinates=coordinates).loss(details, BLANK).values())
    total.backward()
    assert total == 0 and details.grad.isfinite().all()


def test_label_smoothing_is_mmpretrains():
    logits, labels = torch.randn(4, 6), torch.tensor([0, 5, 2, 2])
    theirs = LabelSmoothLoss(0.1, mode="original")(logits, labels, avg_factor=4)
    torch.testing.assert_close(SmoothCrossEntropy(0.1)(logits, labels, avg_factor=4), theirs)


def test_the_polar_head_starts_alive():
    details = torch.randn(2, 1024, 14, 14)
    assert (PolarHead(1024)(details, find_pattern(details, BLANK, "norm").anchor) > 0).all()


def test_transfer_loss_is_the_distance_of_the_pooled_maps():
    details = torch.zeros(1, 4, 2, 2)
    details[0, 0, 0, 0], details[0, 1] = 12, 4
    assert transfer_loss(details, torch.zeros_like(details), False) == 5
    assert transfer_loss(details, torch.zeros_like(details)) == 2.5
    same = details.clone().requires_grad_()
    transfer_loss(details, same).backward()
    assert (same.grad == 0).all()


@given(seeds, st.integers(1, 7), st.floats(0, 0.8))
def test_contrastive_loss_equals_the_sum_over_pairs(seed, size, margin):
    torch.manual_seed(seed)
    features, labels = torch.randn(size, 3, dtype=torch.float64), torch.randint(3, (size,))
    total = 0.0
    for a, label_a in zip(features, labels):
        for b, label_b in zip(features, labels):
            similarity = float(a @ b / a.norm() / b.norm())
            total += 1 - similarity if label_a == label_b else max(similarity - margin, 0)
    assert float(ContrastiveLoss(margin)(features, labels)) == pytest.approx(total / size**2)


def test_mixed_images_cost_the_mean_over_their_classes():
    features, shares, loss = (
        torch.randn(3, 4),
        torch.rand(3, 2).softmax(dim=1),
        ContrastiveLoss(0.1),
    )
    expected = sum(
        shares[range(3), labels].prod() * loss(features, torch.tensor(labels))
        for labels in itertools.product(range(2), repeat=3)
    )
    torch.testing.assert_close(loss(features, shares), expected)

    head = ContrastiveClsHead(
        dict(type="ContrastiveLoss", margin=0.1), num_classes=2, in_channels=4
    )
    samples = [sample.set_gt_score(share) for sample, share in zip(labelled(0, 0, 0), shares)]
    torch.testing.assert_close(head.loss((features,), samples)["loss_con"], expected)
    head.contrastive_loss = torch.nn.MSELoss()
    with pytest.raises(InputError, match="MSELoss takes one label an image"):
        head.loss((features,), samples)
