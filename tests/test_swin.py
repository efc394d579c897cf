import pytest
import torch
from mmpretrain.models import SwinTransformer
from support import scramble

from gaeor_mm.models import FusedSwin

ARCH = dict(embed_dims=8, depths=[2, 2, 2], num_heads=[1, 2, 4])


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((112, 112), {}),
        ((116, 150), dict(out_indices=(0, 1, 2))),
        ((40, 36), dict(pad_small_map=True, out_after_downsample=True, out_indices=(0, 2))),
        ((64, 64), dict(window_size=4, use_abs_pos_embed=True, img_size=32)),
        ((112, 112), dict(with_cp=True)),
        ((112, 112), dict(drop_path_rate=0.99)),
    ],
)
def test_same_keys_outputs_and_gradients_as_mmpretrains(size, options, training):
    options = {"arch": ARCH, "out_indices": (2,), "drop_path_rate": 0.5, **options}
    stock, fused = scramble(SwinTransformer(**options).double()), FusedSwin(**options).double()
    fused.load_state_dict(stock.state_dict())
    images, results = torch.randn(3, 3, *size, dtype=torch.float64), []
    for model in (stock, fused):
        model.train(training)
        torch.manual_seed(1)
        outputs = model(images)
        sum(output.sin().sum() for output in outputs).backward()
        with torch.no_grad():
            without_gradients = model(images)
        gradients = {name: p.grad for name, p in model.named_parameters()}
        results.append((outputs, without_gradients, gradients))
    torch.testing.assert_close(*results)


def test_training_can_follow_inference_mode():
    model, images = FusedSwin(ARCH, out_indices=(2,)), torch.randn(1, 3, 140, 140)
    with torch.inference_mode():
        model(images)
    model(images)[0].square().sum().backward()
    assert model.patch_embed.projection.weight.grad.abs().sum() > 0
