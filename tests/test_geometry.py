"""That GAEor's parts do what the paper says of them."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import labelled, tiny_model

from gaeor_mm.models import PolarHead, SDANeck
from gaeor_mm.models.heads.polar import cell_positions, find_pattern
from gaeor_mm.models.losses.geometry import regularization_loss
from gaeor_mm.models.necks.sda import sample
from gaeor_mm.models.saliency import ground_contrast

seeds = st.integers(0, 999).map(lambda seed: torch.Generator().manual_seed(seed))


def on_a_ground(generator):
    """A picture of 7 × 7 cells, and the mask of a block of 5 × 3 of them in another colour."""
    mask = torch.zeros(1, 1, 224, 224)
    mask[..., 32:192, 64:160] = 1
    ground = torch.randn(1, 3, 1, 1, generator=generator)
    grain = 0.02 * torch.randn(1, 3, 224, 224, generator=generator)
    return ground + grain + mask * torch.randn(1, 3, 1, 1, generator=generator).sign(), mask


@given(seeds)
def test_the_contrast_is_each_cells_distance_from_the_frames_median(generator):
    images = torch.randn(2, 3, 64, 96, generator=generator)
    for image, found in zip(images[..., ::4, ::4].numpy(), ground_contrast(images, (2, 3))):
        frame = np.hstack([image[:, 0], image[:, -1], image[..., 0], image[..., -1]])
        ground = np.quantile(frame, 0.5, axis=1, method="higher")[:, None, None]
        wanted = np.zeros((2, 3))
        for y, x in itertools.product(range(2), range(3)):
            wanted[y, x] = np.abs(image[:, 8 * y : 8 * y + 8, 8 * x : 8 * x + 8] - ground).sum()
        np.testing.assert_allclose(found, wanted / wanted.max(), atol=1e-5)
    assert ground_contrast(torch.ones(1, 3, 20, 20), (7, 7)).eq(1).all()


@given(seeds, st.sampled_from([0, 0.1, 100]))
def test_whatever_the_generator_learns_the_ground_never_outweighs_the_leaf(generator, scale):
    (images, mask), neck = on_a_ground(generator), SDANeck(8, prior=2.0)
    neck.generator.weight.data = scale * torch.randn(1, 8, 1, 1, generator=generator)
    neck.generator.bias.data.zero_()
    _, feedback, grid = neck(images, torch.randn(1, 8, 7, 7, generator=generator))
    on_leaf = mask[:, 0, ::32, ::32] > 0
    assert feedback[on_leaf].min() > feedback[~on_leaf].max() - 0.02
    assert sample(mask, grid).sum() > (1.4 if scale < 1 else 1.1) * mask.sum()


@given(seeds)
def test_the_anchor_and_the_selected_cells_lie_on_the_leaf(generator):
    (images, mask), details = on_a_ground(generator), torch.randn(1, 64, 7, 7, generator=generator)
    anchor, selected = find_pattern(details, images, "salient")
    on_leaf = mask[:, 0, ::32, ::32].flatten(1) > 0
    assert on_leaf[0, anchor] and torch.equal(selected, on_leaf)


@given(seeds, st.floats(0, 6.28))
def test_one_linear_layer_is_exact_where_cells_know_their_place_however_the_leaf_lies(
    generator, turn
):
    images, details = on_a_ground(generator)[0], torch.randn(1, 4, 7, 7, generator=generator)
    turning = torch.tensor([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]).float()
    details[0, :2] = (cell_positions(details) @ turning).T.view(2, 7, 7) / 98**0.5
    head = PolarHead(4, strength="salient", offsets=True, circular=True)
    head.fc.weight.data = torch.cat([torch.eye(2, 4), -torch.eye(2, 4)], dim=1)
    losses = head.loss(details, images)
    assert max(losses.values()) < 1e-5
    head.zero_grad()
    sum(head.loss(torch.zeros_like(details), images).values()).backward()
    assert head.fc.weight.grad.isfinite().all()


def test_the_printed_regulariser_flattens_the_map_and_the_relative_one_sharpens_it():
    ratios = []
    for relative in (False, True):
        logits = torch.tensor([[[0.0, -2.0]]], requires_grad=True)
        regularization_loss(logits.sigmoid(), relative).backward()
        high, low = (logits - logits.grad).sigmoid().flatten().tolist()
        ratios.append(high / low)
    assert ratios[0] < 0.5 / torch.tensor(-2.0).sigmoid() < ratios[1]
    feedback = torch.tensor([[[0.2, 0.1]], [[0.4, 0.4]]])
    assert regularization_loss(feedback, relative=True) == pytest.approx(0.875)


def test_a_necks_statistics_are_of_both_passes_together():
    neck = [dict(type="GlobalAveragePooling"), dict(type="ClsBatchNormNeck", input_features=32)]
    model, seen = tiny_model("gaeor_swinb_custom", neck=neck, classify_warped=True).train(), []
    model.neck[1].register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0][0])))
    model.loss(torch.randn(2, 3, 56, 56), labelled(0, 3))
    assert seen == [4]
