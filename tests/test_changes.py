"""A researcher's ordinary changes to a config: the right result, or a stop that names the cause."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import RUNNERS
from PIL import Image
from safetensors.torch import save_file
from support import SWIN, assert_identical, logged, noise, table, weights, write_config

from gaeor_mm import apis
from gaeor_mm.datasets import ImageSet, LoadScan
from gaeor_mm.errors import InputError
from gaeor_mm.weights.model_file import build_model
from gaeor_mm.weights.stored import read_stored

KEEP_ALL = {"default_hooks.checkpoint.max_keep_ckpts": -1, "default_hooks.logger.interval": 1}
BY_STEPS = {"train_cfg": dict(_delete_=True, by_epoch=False, max_iters=12, val_interval=6)}
PARTS = ("dataloader", "evaluator", "cfg")
PACK = dict(type="PackInputs")


def outcomes(folder):
    return table(Path(folder) / "outcomes.csv")


def assert_predict_agrees(folder):
    rows = outcomes(folder)
    found = apis.predict(Path(folder) / "model.safetensors", [row["path"] for row in rows])
    for row, item in zip(rows, found, strict=True):
        assert (row["label"], row["truth"]) == (item.labels[0], Path(row["path"]).parent.name)
        assert float(row["probability"]) == pytest.approx(item.probabilities[0], abs=1e-4)


def pipelines(*steps):
    splits = ("train", "val", "test")
    return {f"{split}_dataloader.dataset.pipeline": [*steps, PACK] for split in splits}


def with_val(leaves, folder):
    data = shutil.copytree(leaves, folder / "data")
    for path in list(data.glob("test/*/4.png")):
        (data / "val" / path.parent.name).mkdir(parents=True)
        path.rename(data / "val" / path.parent.name / path.name)
    return data


def test_resuming_with_more_epochs_takes_the_longer_schedule(swin_config, leaves, tmp_path):
    longer = {**KEEP_ALL, "train_cfg.max_epochs": 4}
    apis.train(swin_config, leaves, tmp_path / "whole", options=longer)
    apis.train(swin_config, leaves, tmp_path / "short", options=KEEP_ALL)
    apis.train(swin_config, leaves, tmp_path / "more", tmp_path / "short/epoch_2.pth", longer)
    assert logged(tmp_path / "more", "lr") == logged(tmp_path / "whole", "lr")[6:]
    with pytest.raises(InputError, match="past this run's end"):
        apis.train(swin_config, leaves, tmp_path / "less", tmp_path / "whole/epoch_3.pth")


def test_a_loop_by_steps_decays_over_all_of_them(swin_config, leaves, tmp_path):
    apis.train(swin_config, leaves, tmp_path, options=KEEP_ALL | BY_STEPS)
    cosine = [1e-4 * (1 + math.cos(math.pi * step / 12)) / 2 for step in range(12)]
    assert logged(tmp_path, "base_lr")[2:] == pytest.approx(cosine[2:])
    assert {path.name for path in tmp_path.glob("*.pth")} == {
        f"iter_{n}.pth" for n in (3, 6, 9, 12)
    }


def test_resuming_loads_no_batch_that_it_skips(swin_config, leaves, tmp_path, monkeypatch):
    apis.train(swin_config, leaves, tmp_path / "whole", options=KEEP_ALL | BY_STEPS)
    loaded, load = [], ImageSet.prepare_data
    monkeypatch.setattr(
        ImageSet, "prepare_data", lambda self, i: loaded.append(self.test_mode) or load(self, i)
    )
    apis.train(swin_config, leaves, tmp_path / "rest", tmp_path / "whole/iter_9.pth", BY_STEPS)
    assert loaded.count(False) == 3 * 4
    assert_identical(weights(tmp_path / "rest"), weights(tmp_path / "whole"))


@pytest.mark.parametrize("hook", ["WholeCheckpointHook", "CheckpointHook"])
def test_resuming_is_exact_under_accumulation_and_ema(hook, swin_config, leaves, tmp_path):
    options = {**KEEP_ALL, "optim_wrapper.accumulative_counts": 2}
    options |= {"default_hooks.checkpoint.type": hook}
    options |= {"custom_hooks": [dict(type="EMAHook", momentum=0.1)]}
    apis.train(swin_config, leaves, tmp_path / "whole", options=options)
    apis.train(swin_config, leaves, tmp_path / "rest", tmp_path / "whole/epoch_1.pth", options)
    assert_identical(weights(tmp_path / "rest"), weights(tmp_path / "whole"))


@pytest.mark.parametrize(
    "constructor", ["GroupedConstructor", "LearningRateDecayOptimWrapperConstructor"]
)
def test_layer_decay_multiplies_lr_mult(constructor, swin_config, leaves, tmp_path):
    options = {"optim_wrapper.constructor": constructor, "train_cfg.max_epochs": 1}
    options["optim_wrapper.paramwise_cfg.layer_decay_rate"] = 0.5
    apis.train(swin_config, leaves, tmp_path, options=options)
    groups = read_stored(tmp_path / "epoch_1.pth").checkpoint["optimizer"]["param_groups"]
    rates = {group["param_name"]: group["initial_lr"] for group in groups}
    assert rates["head.fc.weight"] == rates["sda.generator.weight"] == pytest.approx(1e-3)
    assert rates["backbone.patch_embed.projection.weight"] == pytest.approx(1e-4 / 2**5)


def test_outcomes_are_right_under_a_shuffling_sampler(swin_config, leaves, tmp_path):
    options = {"test_dataloader.sampler": dict(_delete_=True, type="DefaultSampler")}
    result = apis.train(
        swin_config, leaves, tmp_path, options=options | {"test_dataloader.drop_last": 1}
    )
    assert result["images"] == 9 and "test_dataloader.sampler" in result["notes"][-1]
    assert_predict_agrees(tmp_path)


@pytest.mark.parametrize(
    "steps",
    [
        [dict(type="Resize", scale=56)],
        [dict(type="Resize", scale=(60, 76))],
        [
            dict(type="NumpyToPIL"),
            dict(type="torchvision/Resize", size=(56, 56)),
            dict(type="PILToNumpy"),
        ],
    ],
)
def test_train_test_and_predict_agree_with_stock_steps(steps, swin_config, leaves, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    for path in data.rglob("*.png"):  # The ground becomes transparent black.
        pixels = np.array(Image.open(path).convert("RGBA"))
        pixels[pixels[..., 2] > 200] = 0
        Image.fromarray(pixels).save(path)
    options = pipelines(dict(type="LoadImageFromFile"), *steps)
    result = apis.train(swin_config, data, tmp_path / "run", options=options)
    assert_predict_agrees(tmp_path / "run")
    apis.test(swin_config, result["model"], data, tmp_path / "test")
    assert outcomes(tmp_path / "test") == outcomes(tmp_path / "run")


@pytest.mark.parametrize("tested", [False, True])
def test_the_model_file_holds_the_averaged_weights(tested, swin_config, leaves, tmp_path):
    options = {"custom_hooks": [dict(type="EMAHook", momentum=0.05, priority="ABOVE_NORMAL")]}
    if not tested:
        options |= dict.fromkeys(["test_dataloader", "test_evaluator", "test_cfg"])
    apis.train(swin_config, leaves, tmp_path, options=options)
    stored = read_stored(tmp_path / "epoch_2.pth")  # Its state_dict is the averaged one.
    raw = stored.checkpoint["ema_state_dict"]["module.head.fc.weight"]
    assert_identical(weights(tmp_path), stored.tensors)
    assert not torch.equal(weights(tmp_path)["head.fc.weight"], raw)
    if tested:
        assert_predict_agrees(tmp_path)


def test_save_best_chooses_on_val_and_never_on_test(swin_config, leaves, tmp_path):
    # Three classes are always within the top five, so the first epoch stays the best.
    options = {**KEEP_ALL, "default_hooks.checkpoint.save_best": "top5"}
    result = apis.train(swin_config, with_val(leaves, tmp_path), tmp_path / "a", options=options)
    assert result["weights"] == "best_top5_epoch_1"
    assert_identical(weights(tmp_path / "a"), read_stored(tmp_path / "a/epoch_1.pth").tensors)
    assert_predict_agrees(tmp_path / "a")

    options["val_dataloader.dataset.split"] = "test"
    result = apis.train(swin_config, leaves, tmp_path / "b", options=options)
    assert result["weights"] == "last" and "no val split of its own" in result["notes"][-1]
    assert_identical(weights(tmp_path / "b"), read_stored(tmp_path / "b/epoch_2.pth").tensors)


def test_what_as_trained_overrules_is_named(gaeor_run, swin_config, leaves, tmp_path):
    assert apis.test(swin_config, gaeor_run["model"], leaves, tmp_path)["notes"] == []
    cfg = apis.load_config(swin_config, options=pipelines(dict(type="LoadScan", size=112)))
    cfg.model.sda.fwhm = 0.3
    (note,) = apis.test(cfg, gaeor_run["model"], leaves, tmp_path)["notes"]
    assert "model.sda.fwhm, test_dataloader's pipeline" in note and "as_trained=False" in note


SWIN_V2 = dict(embed_dims=16, depths=[2, 2], num_heads=[1, 2], extra_norm_every_n_blocks=0)
STOCK_BACKBONES = [
    dict(type="TIMMBackbone", model_name="test_resnet", features_only=True, out_indices=(4,)),
    dict(type="MobileNetV3", arch="small_050"),
    dict(
        type="SwinTransformerV2",
        arch=SWIN_V2,
        img_size=56,
        window_size=7,
        out_indices=[1],
        pretrained_window_sizes=[0, 0],
    ),
]


@pytest.mark.parametrize("backbone", STOCK_BACKBONES, ids=lambda backbone: backbone["type"])
def test_a_stock_backbone_loads_strictly_trains_and_reopens(
    backbone, swin_config, leaves, tmp_path
):
    state = build_model(backbone).state_dict()
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "w.safetensors"))
    options = {"model.backbone": dict(backbone, _delete_=True, init_cfg=start)}
    options |= {"model.neck.type": "GlobalAveragePooling", "optim_wrapper.optimizer.lr": 0.0}
    first = next(name for name in state if name.endswith("weight"))
    save_file({n: t for n, t in state.items() if n != first}, start["checkpoint"])
    with pytest.raises(InputError, match=rf"{first} \(missing\)"):
        apis.train(swin_config, leaves, tmp_path, options=options)
    save_file(state, start["checkpoint"])
    apis.train(swin_config, leaves, tmp_path, options=options)
    assert_identical(weights(tmp_path)[f"backbone.{first}"], state[first])
    assert_predict_agrees(tmp_path)


def test_a_timm_model_file_downloads_nothing(swin_config, leaves, tmp_path, monkeypatch):
    import timm.models._builder

    fetched = []
    monkeypatch.setattr(timm.models._builder, "load_pretrained", lambda *a, **_: fetched.append(a))
    options = {"model.backbone": dict(STOCK_BACKBONES[0], _delete_=True, pretrained=True)}
    apis.load_model(apis.train(swin_config, leaves, tmp_path, options=options)["model"])
    assert len(fetched) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model.backbone.norm_cfg": dict(type="torch.nn.LayerNorm")}, "cannot be stored"),
        ({"model.sda.fwhm": np.float32(0.4)}, "model.sda.fwhm is .* cannot hold"),
        (
            pipelines(dict(type="LoadScan", size=63), dict(type="RandomCrop", crop_size=56)),
            "random",
        ),
        (
            dict.fromkeys(f"{s}_{k}" for s in ("val", "test") for k in PARTS),
            "train pipeline is random",
        ),
        (pipelines(dict(type="LoadImageFromFile", color_type="grayscale")), "color_type"),
        ({"default_hooks.checkpoint.save_best": "accuracy/top1"}, "save_best must be one of"),
    ],
)
def test_what_cannot_end_well_stops_first(options, cause, swin_config, leaves, tmp_path):
    with pytest.raises(InputError, match=cause):
        apis.train(swin_config, with_val(leaves, tmp_path), tmp_path / "run", options=options)
    assert not list((tmp_path / "run").iterdir())


def test_hue_jitter_the_class_check_and_mixup_train(vit_config, leaves, tmp_path):
    steps = [dict(type="LoadScan", size=56), dict(type="ColorJitter", hue=0.4), PACK]
    options = {"train_dataloader.dataset.pipeline": steps, **KEEP_ALL}
    options |= {"custom_hooks": [dict(type="ClassNumCheckHook")]}
    options |= {"model.train_cfg": dict(augments=dict(type="Mixup", alpha=1.0))}
    apis.train(vit_config, leaves, tmp_path, options=options)
    assert min(logged(tmp_path, "loss_con")) > 0
    assert_predict_agrees(tmp_path)


def test_joined_data_sets_share_one_class_list(swin_config, leaves, tmp_path):
    noise(tmp_path / "more/train/another/1.png", 0)
    noise(tmp_path / "more/train/cultivar_03/1.png", 1)
    cfg = apis.load_config(swin_config, leaves)
    own = cfg.train_dataloader.dataset
    parts = [own, {**own, "data_root": str(tmp_path / "more")}]
    cfg.train_dataloader.dataset = dict(type="ConcatDataset", datasets=parts)
    cfg.work_dir = str(tmp_path)
    dataset = RUNNERS.build(cfg).train_dataloader.dataset
    for item in map(dataset.get_data_info, range(11)):
        assert dataset.metainfo["classes"][item["gt_label"]] == Path(item["img_path"]).parent.name
    assert apis.train(cfg, work_dir=tmp_path)["classes"] == 4
    assert apis.train(cfg, leaves, tmp_path)["classes"] == 3


def test_a_new_style_config_inherits_ours_and_names_classes(leaves, tmp_path):
    arch = {key: value for key, value in SWIN["arch"].items() if key != "_delete_"}
    (tmp_path / "new.py").write_text(f"""
from mmengine.config import read_base
from mmpretrain.datasets import PackInputs
from torch.nn import LayerNorm
from torch.optim import AdamW
from gaeor_mm.datasets import LoadScan
from gaeor_mm.models import GAEor, PolarHead
with read_base():
    from gaeor_mm.configs.gaeor_swint_custom import *
model.update(type=GAEor, polar_head=dict(type=PolarHead))
model.backbone.update(arch={arch}, out_indices=[1], init_cfg=None, norm_cfg=dict(type=LayerNorm))
optim_wrapper.optimizer.update(type=AdamW)
for loader in (train_dataloader, val_dataloader, test_dataloader):
    loader.update(num_workers=0)
    loader.dataset.pipeline = [dict(type=LoadScan, size=56), dict(type=PackInputs)]
train_cfg.update(max_epochs=1)
""")
    result = apis.train(tmp_path / "new.py", leaves, tmp_path / "run")
    assert apis.load_model(result["model"]).card.model["backbone"]["norm_cfg"] == {"type": "LN"}
    assert_predict_agrees(tmp_path / "run")
    assert apis.test(tmp_path / "run/new.py", result["model"], None, tmp_path)["images"] == 9


def test_a_class_as_a_type_works_from_python(swin_config, leaves, gaeor_run, tmp_path):
    cfg = apis.load_config(swin_config)
    cfg.test_dataloader.dataset.pipeline[0]["type"] = LoadScan
    assert apis.train(cfg, leaves, tmp_path)["ece"] == gaeor_run["ece"]


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        *[("gaeor_swinb_cotton80", 80), ("gaeor_swinb_soylocal", 200)],
        *[("gaeor_swinb_soygene", 1110), ("gaeor_swinb_soyglobal", 1938)],
        *[("gaeor_swinb_soyageing_r6", 198), ("transfg_vitb_cub", 200)],
        *[("transfg_vitb_cars", 196), ("transfg_vitb_dogs", 120)],
        *[("transfg_vitb_nabirds", 555), ("transfg_vitb_inat2017", 5089)],
    ],
)
def test_a_benchmark_states_its_classes(name, classes):
    assert apis.load_config(name).model.head.num_classes == classes


@pytest.mark.parametrize(
    ("name", "images"),
    [("cub", 5994), ("cars", 8144), ("dogs", 12000), ("nabirds", 23929), ("inat2017", 579184)],
)
def test_each_transfg_set_is_seen_many_times(name, images):
    cfg = apis.load_config(f"transfg_vitb_{name}")
    assert 9.5 < cfg.train_cfg.max_iters * cfg.train_dataloader.batch_size / images < 30


def test_the_study_notices_an_edited_parent_and_edited_data(leaves, tmp_path):
    from benchmarks.runs import run_key

    parent, data = write_config(tmp_path, "gaeor_swint_custom", SWIN), with_val(leaves, tmp_path)
    (tmp_path / "child.py").write_text("_base_ = ['tiny.py']")
    keys = [run_key(str(tmp_path / "child.py"), [], data) for _ in range(2)]
    parent.write_text(parent.read_text() + "precision = 'bfloat16'")
    keys.append(run_key(str(tmp_path / "child.py"), [], data))
    noise(data / "train/cultivar_01/new.png", 0)
    keys.append(run_key(str(tmp_path / "child.py"), [], data))
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_another_evaluator_leaves_top1_and_outcomes(swin_config, leaves, tmp_path):
    options = {"test_evaluator": dict(_delete_=True, type="Accuracy")}
    apis.train(swin_config, leaves, tmp_path, options=options)
    scores = json.loads((tmp_path / "metrics.json").read_text())
    assert scores["top1"] == pytest.approx(scores["accuracy/top1"]) and len(outcomes(tmp_path)) == 9


def test_a_seeded_split_is_never_scored_on_its_training_images(swin_config, leaves, tmp_path):
    """Only a published split may be used as it is."""
    loose = {"strict_data": False}
    result = apis.train(swin_config, leaves / "train", tmp_path, options=loose)
    assert apis.test(swin_config, result["model"], leaves / "train", tmp_path, loose)["images"] == 3


def test_resuming_keeps_an_edited_split(swin_config, leaves, tmp_path):
    apis.train(swin_config, leaves / "train", tmp_path)
    assert apis.train(swin_config, leaves / "train", tmp_path, resume=True)["images"] == 3
    edited = (tmp_path / "split.csv").read_text().replace('"train"', '"test"', 1)
    (tmp_path / "split.csv").write_text(edited)
    with pytest.raises(InputError, match=r"split\.csv: is not the split .* give it as --data"):
        apis.train(swin_config, leaves / "train", tmp_path, resume=True)
    assert (tmp_path / "split.csv").read_text() == edited
