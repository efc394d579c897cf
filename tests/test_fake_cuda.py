"""What `make gpu` runs, on fake CUDA tensors: they have a device, type and shape, but no values.

That finds a tensor left on the CPU, a wrong type under autocast, and a read of a value by the host.
"""

import numpy as np
import pytest
import torch
from support import random_extractor, tiny_model
from torch._subclasses import FakeTensorMode

from benchmarks import contenders
from gaeor_mm.collection.extraction import GPU_VIEWS, Extraction

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or not torch.version.cuda, reason="needs CUDA's build and no GPU"
)


@pytest.fixture(params=[((7, 5), torch.float16), ((9, 0), torch.bfloat16)], ids=["old", "new"])
def half(request, monkeypatch):
    capability, dtype = request.param
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda *_: "a fake card")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_: True)
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda *_: None)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda *_: None)
    return dtype


def on_the_card(model):
    """``model.cuda()``, which would swap the data of real parameters."""
    for layer in model.modules():
        for name, weight in list(layer.named_parameters(recurse=False)):
            fake = torch.empty(weight.shape, device="cuda")
            setattr(layer, name, torch.nn.Parameter(fake, requires_grad=False))
        for name, buffer in list(layer.named_buffers(recurse=False)):
            setattr(layer, name, torch.empty(buffer.shape, dtype=buffer.dtype, device="cuda"))
    model.data_preprocessor._device = torch.device("cuda")
    return model


def test_the_default_model_runs_full_batches_in_half_precision(half):
    model, seen = random_extractor(), []
    model.backbone.stages[0][0].act.register_forward_hook(lambda *given: seen.append(given[2]))
    with FakeTensorMode(allow_non_fake_inputs=True):
        predictor = Extraction(on_the_card(model))

        def shapes_only(pixels):
            features = predictor._on_device(pixels)
            assert features.is_cuda and features.dtype == torch.float32
            return np.zeros(features.shape)

        predictor._forward = shapes_only
        found = predictor.vectors(np.zeros((3, 288, 288, 3), np.uint8))
    assert np.shape(found) == (3, 3 * sum(model.backbone.widths))
    assert [(len(maps), maps.dtype) for maps in seen] == [(GPU_VIEWS, half)]


@pytest.mark.parametrize(
    "config", ["gaeor_swinb_custom", "clevit_swinb_custom", "transfg_vitb_224"]
)
def test_each_loss_stays_on_the_card(config, half, tmp_path):
    model, at = tiny_model(config), contenders.Setting("cuda", 2, tmp_path)
    model.train()
    with FakeTensorMode(allow_non_fake_inputs=True), at.autocast():
        images, samples = torch.empty(2, 3, 112, 56, device="cuda"), at.samples()
        for sample in samples:
            sample.set_metainfo({"img_shape": (56, 56)})
        losses = on_the_card(model).loss(images, samples)
    assert at.dtype() == half
    assert all(loss.is_cuda and loss.dtype == torch.float32 for loss in losses.values())
