"""Devices and precision, as far as a CPU can show them."""

import functools
import os
from pathlib import Path

import pytest
import torch
from support import weights
from torch._subclasses import FakeTensorMode

from benchmarks import contenders, speed
from gaeor_mm import apis
from gaeor_mm.engine import plan
from gaeor_mm.engine.optimization import choose_precision, settle_optimizer
from gaeor_mm.errors import InputError
from gaeor_mm.models import ContrastiveClsHead
from gaeor_mm.utils.devices import choose_for_training, cuda_works

on_a_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")


def test_the_first_log_line_names_device_precision_and_ranks(gaeor_run):
    first = next(Path(gaeor_run["model"]).parent.glob("*/*.log")).read_text().splitlines()[0]
    assert first.endswith("with 1 rank") and (" On cuda (" in first or "), in float32," in first)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_training_runs_in_the_precision_asked(precision, vit_config, leaves, tmp_path, monkeypatch):
    seen, forward = set(), ContrastiveClsHead.forward

    def watched(head, features):
        logits = forward(head, features)
        seen.add((head.training, logits.dtype))
        return logits

    monkeypatch.setattr(ContrastiveClsHead, "forward", watched)
    apis.train(vit_config, leaves, tmp_path, options={"precision": precision})
    assert seen == {(True, getattr(torch, precision)), (False, torch.float32)}
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float16"), ((8, 0), "bfloat16")])
def test_precision_follows_the_card(capability, precision, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    assert choose_precision({}, "auto", "cuda") == precision
    assert choose_precision({}, "float32", "cuda") == "float32"
    wrapper = settle_optimizer({"optimizer": {"type": "SGD", "fused": True}}, precision)
    assert ("fused" in wrapper["optimizer"]) == (precision == "bfloat16")


@pytest.mark.parametrize(("has", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_precision_follows_the_processor(has, precision, monkeypatch):
    monkeypatch.setattr("gaeor_mm.utils.precision.cpu_has_bfloat16", lambda: has)
    assert choose_precision({}, "auto", "cpu") == precision
    assert (
        choose_precision({}, "float32", "cpu") == choose_precision({}, "auto", "mps") == "float32"
    )


@pytest.fixture
def float16_on_the_cpu(monkeypatch):
    """MMEngine's real wrapper, with PyTorch's real scaler and autocast moved to the CPU."""
    wrapper = "mmengine.optim.optimizer.amp_optimizer_wrapper"
    monkeypatch.setattr(plan, "choose_precision", lambda *_: "float16")
    monkeypatch.setattr(f"{wrapper}.is_cuda_available", lambda: True)
    monkeypatch.setattr(f"{wrapper}.GradScaler", functools.partial(torch.amp.GradScaler, "cpu"))
    monkeypatch.setattr("mmengine.runner.amp.autocast", functools.partial(torch.autocast, "cpu"))


@on_a_cpu
def test_float16_counts_the_steps_that_overflow(float16_on_the_cpu, vit_config, leaves, tmp_path):
    """The loss stays finite, the first step overflows, and the config asks for fused SGD."""
    scale = dict(init_scale=2.0**36, backoff_factor=2.0**-14)
    options = {"optim_wrapper.loss_scale": scale, "default_hooks.checkpoint.max_keep_ckpts": 2}
    result = apis.train(vit_config, leaves, tmp_path, options=options)
    assert result["skipped_steps"] == 2
    assert 0 < weights(tmp_path)["head.fc.weight"].abs().max() < 1
    resumed = apis.train(vit_config, leaves, tmp_path / "more", tmp_path / "epoch_1.pth", options)
    assert resumed["skipped_steps"] == 2


@on_a_cpu
def test_float16_stops_if_no_step_is_ever_taken(float16_on_the_cpu, vit_config, leaves, tmp_path):
    options = {"model.head.contrastive_loss.loss_weight": 1e30, "train_cfg.max_epochs": 20}
    with pytest.raises(InputError, match="the gradients: not finite up to step 31"):
        apis.train(vit_config, leaves, tmp_path, options=options)


@on_a_cpu
@pytest.mark.parametrize(
    ("card", "build"),
    [
        ("Tesla V100-SXM2-16GB, 580.65.06, 7.0", "12.6"),
        ("NVIDIA A100, 535.104.05, 8.0", "12.6"),
        ("NVIDIA H100, 580.65.06, 9.0", "13"),
    ],
)
def test_an_idle_card_stops_training(card, build, swin_config, leaves, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{card}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match=f"{card.split(',')[0]}.* CUDA {build} build"):
        apis.train(swin_config, leaves, tmp_path)
    assert choose_for_training("cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_for_training(None) != "cuda"


@pytest.mark.parametrize(("capability", "works"), [((7, 0), False), ((8, 6), True)])
def test_a_card_older_than_the_build_does_not_count(capability, works, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    assert cuda_works() == works


def test_the_benchmarks_labels_stay_on_the_device(tmp_path):
    with FakeTensorMode():
        samples = contenders.Setting("meta", 2, tmp_path).samples()
    assert [sample.gt_label.device.type for sample in samples] == ["meta", "meta"]


def test_running_out_of_memory_costs_one_row(monkeypatch, capsys):
    def measured(_, set_up, *__):
        if set_up is contenders.timm_step:
            raise torch.OutOfMemoryError
        return (2.0 if set_up.keywords.get("stock") else 1.0), 1e9, 0

    monkeypatch.setattr(speed, "apart", measured)
    monkeypatch.setattr(speed, "matrix_rate", lambda *_: 1e9)
    monkeypatch.setattr("sys.argv", ["speed", "--only", "swin-step", "--device", "cpu"])
    speed.main()
    table = capsys.readouterr().out
    assert "| timm | out of memory |" in table and "| ours | 1 | 2.00× |" in table
