"""What only a GPU can show. Random weights and generated images: nothing is downloaded."""

import numpy as np
import pytest
import torch
from support import (
    finish,
    labelled,
    metrics,
    random_extractor,
    scramble,
    start,
    tiny_model,
    weights,
)

from gaeor_mm import apis
from gaeor_mm.collection.extraction import Extraction

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
MODELS = ["gaeor_swint_custom", "transfg_vitb_224"]


@pytest.mark.parametrize("config", MODELS)
def test_losses_and_gradients_are_the_cpus(config):
    model, results = scramble(tiny_model(config), 0.05).double().eval(), []
    images = torch.randn(2, 3, 56, 56, dtype=torch.float64)
    for device in ("cpu", "cuda"):
        model.to(device).zero_grad()
        samples = [sample.to(device) for sample in labelled(0, 1)]
        loss = model.parse_losses(model.loss(images.to(device), samples))[0]
        loss.backward()
        results.append([loss.cpu(), *(p.grad.to("cpu", copy=True) for p in model.parameters())])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("config", MODELS)
def test_forward_and_backward_never_wait_for_the_host(config):
    model, images = tiny_model(config).cuda().train(), torch.randn(2, 3, 56, 56).cuda()
    samples = [sample.to("cuda") for sample in labelled(0, 1)]
    try:
        for mode in ("default", "error"):  # The first pass fills the caches.
            torch.cuda.set_sync_debug_mode(mode)
            loss = model.parse_losses(model.loss(images, samples))[0]
            loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("precision", ["auto", "float16", "float32"])
@pytest.mark.parametrize("config", ["swin_config", "vit_config"])
def test_training_in_each_precision(config, precision, request, leaves, tmp_path):
    config = request.getfixturevalue(config)
    result = apis.train(config, leaves, tmp_path, options={"precision": precision})
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())
    on_cpu = apis.report(result["model"], leaves, tmp_path / "r.html", device="cpu")
    assert on_cpu["images"] == 9 and on_cpu["top5"] == result["top5"]


def test_nccl_on_the_gpus_there_are(swin_config, leaves, tmp_path):
    ranks = 2 if torch.cuda.device_count() > 1 else 1
    arguments = [swin_config, ranks, "--data", leaves, "--work-dir", tmp_path]
    arguments += ["--cfg-options", "model.backbone.with_cp=True"]
    finish(start("bash", "tools/dist_train.sh", *arguments, CUDA_VISIBLE_DEVICES="0,1"))
    assert metrics(tmp_path)["images"] == 9


def test_the_default_model_gives_the_cpus_features_and_its_cache_the_same(leaves):
    torch.manual_seed(0)
    paths, model = [str(path) for path in sorted(leaves.rglob("*.png"))], random_extractor()
    on_cpu = np.concatenate([seen.rows for seen in Extraction(model).cached(paths, "")])
    on_gpu = Extraction(model.cuda())
    alone = next(on_gpu.afresh(paths[-1:], "")).rows
    first, again = (np.concatenate([s.rows for s in on_gpu.cached(paths, "")]) for _ in range(2))
    assert np.array_equal(first, again) and np.array_equal(first[-1:], alone)
    assert np.linalg.norm(first - on_cpu) < 0.02 * np.linalg.norm(on_cpu)
