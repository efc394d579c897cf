import json
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from support import SWIN, VIT, assert_identical, metrics, noise, weights, write_config

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.models import GAEor
from gaeor_mm.utils.files import CONFIGS

SHIPPED = sorted(
    str(path.relative_to(CONFIGS).with_suffix(""))
    for pattern in ("*.py", "ablations/*.py")
    for path in CONFIGS.glob(pattern)
)


def same_scores(first, second):
    keys = ("top1", "top5", "ece", "images")
    return all(first[key] == pytest.approx(second[key], abs=1e-6) for key in keys)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_config_takes_steps_with_its_own_pipeline(name, leaves, tmp_path):
    swin = "gaeor" in name or "swin" in name
    backbone = {**SWIN, "patch_size": 16} if swin else {**VIT, "stride": 40}
    cfg = apis.load_config(name, options={"model": dict(backbone=json.loads(json.dumps(backbone)))})
    cfg.train_cfg["max_epochs" if cfg.train_cfg.by_epoch else "max_iters"] = 1
    # With as many of each class, the gradient of the bias would start at 0.
    cfg.train_dataloader.update(batch_size=10, num_workers=0)
    cfg.test_dataloader.update(num_workers=0, dataset={**cfg.test_dataloader.dataset, "indices": 2})
    result = apis.train(cfg, leaves, tmp_path)
    assert (result["classes"], result["images"], result["skipped_steps"]) == (3, 2, 0)
    assert len(weights(tmp_path)["head.fc.bias"]) == 3
    assert weights(tmp_path)["head.fc.bias"].abs().sum() > 0


def test_a_run_leaves_its_results_and_logs_each_loss(gaeor_run):
    folder = Path(gaeor_run["model"]).parent
    assert {**metrics(folder), "model": gaeor_run["model"]} == gaeor_run
    assert [path.name for path in folder.glob("*.pth")] == ["epoch_2.pth"]
    logged = json.loads(next(folder.glob("*/vis_data/scalars.json")).read_text().splitlines()[0])
    assert {"loss_cls", "loss_reg", "loss_dis", "loss_ang", "loss_gat", "warp_px"} <= set(logged)


def test_training_learns(swin_config, leaves, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(leaves / "train", data / "train")
    options = {
        "train_cfg.max_epochs": 160,
        "optim_wrapper.optimizer.lr": 1e-3,
        "model.neck.type": "GlobalAveragePooling",  # from a random head
        "model.backbone.out_indices": [1],
        "default_hooks.checkpoint.interval": 160,
    }
    result = apis.train(swin_config, data, tmp_path, options=options)
    assert result["top1"] is None and len(result["untested_classes"]) == 3
    right = [item.labels[0] in item.path for item in apis.predict(result["model"], data)]
    assert sum(right) >= 8


def test_a_model_file_scores_the_same_under_any_config(any_run, swin_config, leaves, tmp_path):
    assert same_scores(apis.test(swin_config, any_run["model"], leaves, tmp_path), any_run)


def test_a_checkpoint_scores_the_same(gaeor_run, swin_config, leaves, tmp_path):
    checkpoint = Path(gaeor_run["model"]).with_name("epoch_2.pth")
    assert same_scores(apis.test(swin_config, checkpoint, leaves, tmp_path), gaeor_run)


def test_testing_maps_classes_by_name_or_refuses(gaeor_run, swin_config, leaves, tmp_path):
    shutil.copytree(leaves / "test/cultivar_03", tmp_path / "data/cultivar_03")
    apis.test(swin_config, gaeor_run["model"], tmp_path / "data", tmp_path)

    def last_class(folder):
        return [
            row.split(",")[1:] for row in (folder / "outcomes.csv").read_text().splitlines()[-3:]
        ]

    found, wanted = last_class(tmp_path), last_class(Path(gaeor_run["model"]).parent)
    assert [row[::2] for row in found] == [row[::2] for row in wanted]
    noise(tmp_path / "data/stranger/1.png", 0)
    with pytest.raises(InputError, match="has no class 'stranger'"):
        apis.test(swin_config, gaeor_run["model"], tmp_path / "data", tmp_path)


def test_stock_datasets_cannot_shift_labels(swin_config, leaves, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    shutil.rmtree(data / "test/cultivar_01")
    cfg = apis.load_config(swin_config)
    cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
    for split in ("train", "test"):
        loader = cfg[f"{split}_dataloader"]
        loader.dataset = dict(
            type="CustomDataset", data_root=str(data / split), pipeline=loader.dataset.pipeline
        )
    result = apis.train(cfg, work_dir=tmp_path)
    assert same_scores(result, apis.test(swin_config, result["model"], data, tmp_path / "test"))


def test_unsplit_data_gets_a_saved_split_and_the_same_score_again(swin_config, leaves, tmp_path):
    data = shutil.copytree(leaves / "train", tmp_path / "data")
    noise(data / "lonely/1.png", 0)
    result = apis.train(swin_config, data, tmp_path / "run")
    assert (result["images"], result["classes"], result["untested_classes"]) == (3, 4, ["lonely"])
    for source in (data, tmp_path / "run/split.csv"):
        assert same_scores(apis.test(swin_config, result["model"], source, tmp_path), result)


def test_validation_uses_the_val_split_only(swin_config, leaves, gaeor_run, tmp_path):
    def scored_sizes(folder):
        rows = next(folder.glob("*/vis_data/scalars.json")).read_text().splitlines()
        return [row["images"] for row in map(json.loads, rows) if "images" in row]

    assert scored_sizes(Path(gaeor_run["model"]).parent) == []
    data = shutil.copytree(leaves, tmp_path / "data")
    noise(data / "val/cultivar_01/1.png", 0)
    assert apis.train(swin_config, data, tmp_path / "run")["images"] == 9
    assert scored_sizes(tmp_path / "run") == [1, 1]


def test_a_leak_stops_training_or_is_named(swin_config, leaves, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    shutil.copy(data / "train/cultivar_01/1.png", data / "test/cultivar_01/copy.png")
    with pytest.raises(InputError, match=r"different splits.*copy\.png"):
        apis.train(swin_config, data, tmp_path / "run")
    result = apis.train(swin_config, data, tmp_path / "run", options={"strict_data": False})
    assert result["images"] == 10 and "copy.png" in result["notes"][0]


def test_a_new_run_keeps_the_earlier_results(swin_config, leaves, gaeor_run, tmp_path):
    before = Path(gaeor_run["model"]).parent
    folder = shutil.copytree(before, tmp_path / "run")
    apis.train(
        swin_config, leaves, folder, options={"load_from": str(folder / "model.safetensors")}
    )
    for name in ("model.safetensors", "metrics.json", "epoch_2.pth", "tiny.py"):
        assert (folder / "earlier/1" / name).read_bytes() == (before / name).read_bytes()
    trained = metrics(folder)
    apis.test(swin_config, gaeor_run["model"], leaves, folder)
    assert metrics(folder / "earlier/2") == trained


def test_two_runs_cannot_share_a_folder(swin_config, leaves, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run is using it"):
        apis.train(swin_config, leaves, tmp_path)


def test_resuming_refuses_other_classes_and_bare_weights(swin_config, leaves, gaeor_run, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    for split in ("train", "test"):
        (data / split / "cultivar_01").rename(data / split / "renamed")
    with pytest.raises(InputError, match=r"classes differ .* renamed"):
        apis.train(swin_config, data, tmp_path, Path(gaeor_run["model"]).with_name("epoch_2.pth"))
    with pytest.raises(InputError, match="no optimiser state"):
        apis.train(swin_config, leaves, tmp_path, gaeor_run["model"])


def test_fine_tuning_keeps_the_rows_of_shared_classes(vit_config, leaves, transfg_run, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    for split in ("train", "test"):
        (data / split / "cultivar_01").rename(data / split / "renamed")
    options = {"load_from": transfg_run["model"], "optim_wrapper.optimizer.lr": 0.0}
    apis.train(vit_config, data, tmp_path, options=options)
    old = weights(Path(transfg_run["model"]).parent)["head.fc.weight"]
    assert_identical(weights(tmp_path)["head.fc.weight"][:2], old[1:])


def test_a_new_run_starts_from_the_solved_head(swin_config, leaves, tmp_path):
    result = apis.train(swin_config, leaves, tmp_path, options={"optim_wrapper.optimizer.lr": 0.0})
    found = list(apis.predict(result["model"], leaves / "train"))
    assert all(item.labels[0] in item.path and item.trained_on for item in found)
    lengths = weights(tmp_path)["head.fc.weight"].norm(dim=1)
    torch.testing.assert_close(lengths, lengths[:1].expand(3))


def test_a_loop_over_iterations_resumes_exactly_and_without_the_pretrained_file(leaves, tmp_path):
    extra = """
train_cfg = dict(max_iters=5)
default_hooks = dict(checkpoint=dict(interval=2, max_keep_ckpts=-1))
"""
    config = write_config(tmp_path, "transfg_vitb_custom", VIT, extra)
    apis.train(config, leaves, tmp_path / "whole", options={"randomness.seed": 7})
    gone = {
        "model.backbone.init_cfg": dict(_delete_=True, type="Pretrained", checkpoint="gone.pth")
    }
    apis.train(config, leaves, tmp_path / "resumed", tmp_path / "whole/iter_2.pth", gone)
    assert_identical(weights(tmp_path / "resumed"), weights(tmp_path / "whole"))


def test_a_loss_that_is_not_finite_is_named(swin_config, leaves, tmp_path):
    with pytest.raises(InputError, match=r"^loss_reg: not finite at step 1"):
        apis.train(swin_config, leaves, tmp_path, options={"model.loss_weights.reg": 1e39})
    assert not list(tmp_path.glob("*.pth")) and not (tmp_path / "model.safetensors").exists()


def test_running_out_of_memory_names_the_options(swin_config, leaves, tmp_path, monkeypatch):
    monkeypatch.setattr(GAEor, "loss", lambda *_: torch.empty(2**50))
    with pytest.raises(InputError, match=r"out of memory.*with_cp=True"):
        apis.train(swin_config, leaves, tmp_path)


def test_optimiser_groups_are_few_and_keep_their_settings(gaeor_run):
    from gaeor_mm.weights.stored import read_stored

    stored = read_stored(Path(gaeor_run["model"]).with_name("epoch_2.pth"))
    groups = stored.checkpoint["optimizer"]["param_groups"]
    settings = sorted((group["initial_lr"], group["weight_decay"]) for group in groups)
    assert settings == [(1e-4, 0), (1e-4, 0.05), (1e-3, 0), (1e-3, 0.05)]


def test_compiling_keeps_the_keys_and_the_result(vit_config, transfg_run, leaves, tmp_path):
    apis.train(vit_config, leaves, tmp_path, options={"compile": dict(backend="eager")})
    torch.testing.assert_close(weights(tmp_path), weights(Path(transfg_run["model"]).parent))


def test_tensorboard_works_by_config(swin_config, leaves, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    options = {"visualizer.vis_backends": [dict(type="TensorboardVisBackend")]}
    apis.train(swin_config, leaves, tmp_path, options=options)
    events = EventAccumulator(str(next(tmp_path.glob("*/vis_data")))).Reload()
    assert "loss_gat" in events.Tags()["scalars"]
