import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaeor_mm.models import SDANeck
from gaeor_mm.models.necks.sda import displacement, sample, sample_by_gathering, source_grid

FWHM = 13 / 30


def flat_neck(channels):
    neck = SDANeck(channels)
    for parameter in neck.parameters():
        torch.nn.init.zeros_(parameter)
    return neck


def double_sum(feedback, fwhm):
    """Eq. 4, term by term, over a map that its border values continue."""
    cells = len(feedback)
    weights = feedback.tolist()
    sigma = fwhm / (2 * math.sqrt(2 * math.log(2))) * (cells - 1)
    grid = torch.zeros(2, cells, cells, dtype=torch.float64)
    for y in range(cells):
        for x in range(cells):
            total = sum_w = sum_h = 0.0
            for h in range(1 - cells, 2 * cells - 1):
                for w in range(1 - cells, 2 * cells - 1):
                    d = weights[min(max(h, 0), cells - 1)][min(max(w, 0), cells - 1)]
                    term = d * math.exp(-((x - w) ** 2 + (y - h) ** 2) / (2 * sigma**2))
                    total, sum_w, sum_h = total + term, sum_w + term * w, sum_h + term * h
            grid[0, y, x], grid[1, y, x] = sum_w / total, sum_h / total
    return 2 * grid / (cells - 1) - 1


@pytest.mark.parametrize("fwhm", [0.2, FWHM])
def test_separable_form_equals_the_double_sum(fwhm):
    feedback = torch.rand(9, 9, dtype=torch.float64) ** 3 + 0.02
    torch.testing.assert_close(source_grid(feedback[None], fwhm)[0], double_sum(feedback, fwhm))


def test_a_flat_map_gives_the_identity():
    images = torch.rand(2, 3, 64, 48)
    warped, feedback, grid = flat_neck(8)(images, torch.randn(2, 8, 7, 7))
    assert (feedback == 0.5).all()
    torch.testing.assert_close(warped, images, atol=1e-3, rtol=0)
    assert displacement(grid) < 1e-3


def test_a_peak_magnifies_its_surroundings():
    feedback = torch.full((1, 31, 31), 0.1)
    feedback[0, 8:13, 18:23] = 1
    image = torch.zeros(1, 3, 31, 31)
    image[..., 8:13, 18:23] = 1
    warped = sample(image, source_grid(feedback, FWHM).permute(0, 2, 3, 1))
    assert warped.sum() > 2 * image.sum()
    assert warped[0, 0, 10, 20] == pytest.approx(1)


@given(st.integers(0, 10**6), st.floats(0.1, 12))
def test_the_grid_never_folds(seed, sharpness):
    logits = sharpness * torch.randn(1, 7, 7, generator=torch.Generator().manual_seed(seed))
    neck = flat_neck(1)
    torch.nn.init.ones_(neck.generator.weight)
    grid = neck.double()(torch.zeros(1, 3, 61, 61).double(), logits[None].double()).grid[0]
    across, down = grid.diff(dim=1)[:-1], grid.diff(dim=0)[:, :-1]
    assert across[..., 0].min() > 0 and down[..., 1].min() > 0
    areas = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
    assert areas.min() > 0


@given(st.floats(1e-15, 1))
def test_the_warp_ignores_the_maps_scale(scale):
    feedback = torch.rand(1, 31, 31, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(source_grid(scale * feedback, FWHM), source_grid(feedback, FWHM))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("bias", [-15.0, -50.0, -200.0])
def test_a_map_near_zero_stays_finite_in_half_precision(dtype, bias):
    neck = SDANeck(8, detached=False)
    torch.nn.init.normal_(neck.generator.weight)
    torch.nn.init.constant_(neck.generator.bias, bias)
    features = torch.randn(2, 8, 7, 7).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype):
        warped = neck(torch.rand(2, 3, 32, 32).to(dtype), features).images
    warped.square().mean().backward()
    for tensor in (warped, features.grad, neck.generator.weight.grad):
        assert tensor.isfinite().all()


def test_the_grids_gradient_is_right():
    feedback = (torch.rand(1, 5, 5, dtype=torch.float64) + 0.2).requires_grad_()
    assert torch.autograd.gradcheck(lambda d: source_grid(d, FWHM)[..., 1:-1, 1:-1], feedback)


def test_displacement_is_in_pixels():
    grid = SDANeck(1)(torch.zeros(1, 3, 48, 80), torch.zeros(1, 1, 7, 7)).grid
    moved = grid + torch.tensor([3 * 2 / 79, 4 * 2 / 47])
    assert displacement(moved) == pytest.approx(5, abs=1e-3)


@given(st.integers(0, 2**16))
def test_gathering_gives_grid_samples_values_and_gradients(seed):
    torch.manual_seed(seed)
    images = torch.randn(2, 3, 5, 7, dtype=torch.float64)
    grid = (3 * torch.rand(2, 4, 6, 2, dtype=torch.float64) - 1.5).requires_grad_()
    results = [read(images, grid) for read in (sample, sample_by_gathering)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(r.square().sum(), grid) for r in results))
