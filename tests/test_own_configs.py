"""Configs with a researcher's own parts, hooks and backbones."""

import json
import math
from pathlib import Path

import pytest
import torch
from mmpretrain.registry import MODELS
from safetensors.torch import save_file
from support import SWIN, assert_identical, labelled, logged, tiny_model, weights
from test_changes import assert_predict_agrees, with_val

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.models import PolarHead
from gaeor_mm.weights.card import KEY, ModelCard
from gaeor_mm.weights.model_file import build_model
from gaeor_mm.weights.stored import read_stored

IMAGES = torch.randn(2, 3, 56, 56, generator=torch.Generator().manual_seed(0))
QUICK = {"model.neck.type": "GlobalAveragePooling", "train_cfg.max_epochs": 1}
TIMM_SWIN = dict(type="TIMMBackbone", model_name="swin_tiny_patch4_window7_224", img_size=56)
TIMM_SWIN |= dict(embed_dim=16, depths=(1, 1), num_heads=(1, 2))


def stopping(monitor, **options):
    hook = dict(type="EarlyStoppingHook", monitor=monitor, patience=1, min_delta=500, **options)
    return {**QUICK, "train_cfg.max_epochs": 6, "custom_hooks": [hook]}


def test_a_stock_data_set_inherits_our_loaders(swin_config, leaves, tmp_path):
    options = dict.fromkeys(["val_dataloader", "val_evaluator", "val_cfg"]) | QUICK
    for split in ("train", "test"):
        stock = dict(type="CustomDataset", data_root=str(leaves / split))
        options[f"{split}_dataloader.dataset"] = stock
    assert apis.train(swin_config, None, tmp_path, options=options)["images"] == 9
    assert_predict_agrees(tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model.head.loss.type": "CrossEntropyLoss"}, "takes no 'smoothing'.*_delete_=True"),
        ({"optim_wrapper.optimizer.type": "RMSprop"}, "takes no 'fused'.*_delete_=True"),
        ({"model.loss_weights.gta": 1}, "loss_weights takes cls, .*, not gta"),
        (stopping("accuracy/top1"), "monitor must be one of"),
        *(
            (
                {f"{split}_dataloader.dataset.pipeline": [dict(type="LoadScan", size=56), *ending]},
                f"the {split} pipeline must end in .*PackInputs",
            )
            for split, ending in [("train", [dict(type="Collect", keys=["img"])]), ("test", [])]
        ),
    ],
)
def test_a_mistake_gets_one_line(options, cause, swin_config, leaves, tmp_path):
    with pytest.raises(InputError, match=cause):
        apis.train(swin_config, with_val(leaves, tmp_path), tmp_path, options=QUICK | options)


def test_the_validation_loss_is_logged_by_itself_and_stops_a_run(swin_config, leaves, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    data, folder = with_val(leaves, tmp_path), tmp_path / "run"
    backends = [dict(type="LocalVisBackend"), dict(type="TensorboardVisBackend")]
    options = stopping("loss") | {"visualizer.vis_backends": backends}
    options |= {"default_hooks.checkpoint.interval": 10, "optim_wrapper.optimizer.lr": 1e-2}
    result = apis.train(swin_config, data, folder, options=options)
    assert result["notes"] == ["stopped early, after epoch 2 of 6"]
    assert_identical(read_stored(folder / "epoch_2.pth").tensors, weights(folder))

    found = apis.predict(result["model"], data / "val")
    truths = [dict(zip(p.labels, p.probabilities))[Path(p.path).parent.name] for p in found]
    first, last = logged(folder, "val_loss")
    assert last == pytest.approx(-sum(map(math.log, truths)) / 3, abs=1e-4) and first != last
    events = EventAccumulator(str(next(folder.glob("*/vis_data")))).Reload()
    assert [event.value for event in events.Scalars("val_loss")] == pytest.approx([first, last])
    assert len(events.Scalars("loss")) == len(logged(folder, "loss_cls"))


def test_stopping_without_a_val_split_is_noted(swin_config, leaves, tmp_path):
    (note,) = apis.train(swin_config, leaves, tmp_path, options=stopping("top1") | QUICK)["notes"]
    assert "no val split to watch" in note


@MODELS.register_module(force=True)
class HeadWithThirdTerm(PolarHead):
    def loss(self, details, *more):
        return super().loss(details, *more) | {"third": details.new_tensor(7.0)}


@pytest.mark.parametrize(("given", "wanted"), [({}, 7), ({"third": 0.5}, 3.5)])
def test_a_further_term_has_weight_1_or_the_one_given(given, wanted):
    options = {"polar_head.type": "HeadWithThirdTerm", "loss_weights": given}
    model = tiny_model("gaeor_swinb_custom", **options)
    assert model.loss(IMAGES, labelled(0, 1))["loss_third"] == wanted


def test_lora_trains_its_adapters_alone_and_stores_everything(swin_config, leaves, tmp_path):
    arch = {key: value for key, value in SWIN["arch"].items() if key != "_delete_"}
    swin = dict(type="SwinTransformer", arch=arch, out_indices=[1])
    base = build_model(swin).state_dict()
    save_file(base, tmp_path / "base.safetensors")
    swin["init_cfg"] = dict(type="Pretrained", checkpoint=str(tmp_path / "base.safetensors"))
    targets = [dict(type="qkv"), dict(type=r".*\.proj", rank=3)]
    lora = dict(_delete_=True, type="LoRAModel", module=swin, alpha=4, rank=2, targets=targets)
    apis.train(swin_config, leaves, tmp_path, options={**QUICK, "model.backbone": lora})
    assert_predict_agrees(tmp_path)
    stored = {n.removeprefix("backbone.module."): t for n, t in weights(tmp_path).items()}
    frozen = {name.replace(".original_layer", ""): tensor for name, tensor in stored.items()}
    assert_identical({name: frozen[name] for name in base}, dict(base))
    ups = [tensor for name, tensor in stored.items() if "lora_up" in name]
    assert sorted(up.shape[1] for up in ups) == [2] * 4 + [3] * 4 and all(up.any() for up in ups)


def test_a_head_that_turns_autocast_off_trains_in_bfloat16(swin_config, leaves, tmp_path):
    head = dict(_delete_=True, type="ArcFaceClsHead", in_channels=None, num_subcenters=2)
    options = {**QUICK, "model.head": head, "precision": "bfloat16"}
    apis.train(swin_config, leaves, tmp_path, options=options)
    assert_predict_agrees(tmp_path)


@pytest.mark.parametrize(
    ("options", "width"),
    [
        (dict(features_only=True, out_indices=(0, 1)), 32),
        ({}, 32),
        (dict(features_only=True, out_indices=(0,), embed_dim=14), 14),  # a 14 × 14 × 14 map
    ],
)
def test_maps_with_channels_last_are_turned(options, width):
    model = tiny_model("gaeor_swinb_custom", backbone=dict(TIMM_SWIN, _delete_=True, **options))
    assert model.head.fc.in_features == model.sda.generator.in_channels == width
    theirs = model.eval().backbone.timm_model(IMAGES)
    theirs = theirs[-1] if options else theirs
    assert torch.equal(model.backbone(IMAGES)[-1], theirs.permute(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("out_type", "cause"), [("raw", "tokens"), ("cls_token", "needs a .* map")]
)
def test_outputs_that_are_no_maps_are_refused(out_type, cause):
    arch = dict(embed_dims=8, num_layers=1, num_heads=1, feedforward_channels=8)
    vit = dict(_delete_=True, type="VisionTransformer", arch=arch, img_size=56, out_type=out_type)
    with pytest.raises(InputError, match=cause):
        tiny_model("gaeor_swinb_custom", backbone=vit).loss(IMAGES, labelled(0, 1))


def test_a_run_of_format_2_resumes_as_it_was_trained(swin_config, leaves, tmp_path):
    stated = {"model.sda.prior": 2.0, "model.reg_relative": True, "model.classify_warped": False}
    stated |= {"model.polar_head.strength": "salient", "model.polar_head.offsets": True}
    stated |= {**QUICK, "train_cfg.max_epochs": 2, "default_hooks.checkpoint.max_keep_ckpts": -1}
    unsaid = {"model.projected": False, "model.shared_masks": False, "model.loss_weights.cls": 1}
    unsaid |= {"model.gat_detached": True, "model.sda.detached": True}
    unsaid |= {"model.polar_head.circular": True}
    apis.train(swin_config, leaves, tmp_path / "whole", options=stated | unsaid)

    checkpoint = read_stored(tmp_path / "whole/epoch_1.pth").checkpoint
    card = json.loads(checkpoint["meta"][KEY])
    for place in unsaid:
        *parents, key = place.split(".")
        (card["model"] if len(parents) == 1 else card["model"][parents[1]]).pop(key)
    checkpoint["meta"][KEY] = json.dumps({**card, "format": 2})
    torch.save(checkpoint, tmp_path / "old.pth")
    result = apis.train(swin_config, leaves, tmp_path / "resumed", tmp_path / "old.pth", stated)
    assert_identical(weights(tmp_path / "resumed"), weights(tmp_path / "whole"))
    assert "model.projected" in result["notes"][0]
    (drawn,) = apis.explain(tmp_path / "old.pth", leaves / "test/cultivar_01/4.png", tmp_path)
    assert drawn.figure.exists()


def test_an_earlier_model_on_the_height_of_timms_map_keeps_its_head(gaeor_run):
    card = json.loads(apis.load_model(gaeor_run["model"]).card.to_json())
    card["model"] |= {"backbone": TIMM_SWIN, "neck": {"type": "GlobalAveragePooling"}}
    for number, width in ((2, 7), (3, 32)):
        opened = ModelCard.from_json(json.dumps({**card, "format": number}), "a card")
        assert build_model(opened.model).head.fc.in_features == width
