"""MMPretrain's own tools on our configs, and its flags on our tools."""

import json
import os
import pickle
import runpy
import sys
from pathlib import Path

import mmpretrain
import numpy as np
import pytest
import torch
from mmengine import RUNNERS, Config
from PIL import Image
from support import ROOT, metrics
from test_model_file import Call

from gaeor_mm import apis
from gaeor_mm.cli.main import main
from gaeor_mm.errors import InputError


@pytest.fixture
def stock(monkeypatch, tmp_path):
    def run(script, *arguments):
        path = Path(mmpretrain.__file__).parent / ".mim/tools" / script
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(path), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("MPLBACKEND", "agg")
    return run


def roots(data, *splits):
    return ["--cfg-options", *(f"{split}_dataloader.dataset.data_root={data}" for split in splits)]


def checkpoint(run):
    return Path(run["model"]).with_name("epoch_2.pth")


@pytest.mark.parametrize("splits", [["test"], ["train", "val", "test"]])
def test_stock_test(splits, stock, swin_config, gaeor_run, leaves, tmp_path):
    where = ["--work-dir", tmp_path, *roots(leaves, *splits)]
    stock("test.py", swin_config, gaeor_run["model"], "--out", "p.pkl", "--show-dir", "s", *where)
    assert metrics(tmp_path)["ece"] == pytest.approx(gaeor_run["ece"])
    assert len(pickle.loads((tmp_path / "p.pkl").read_bytes())) == len(os.listdir("s")) == 9
    stock("test.py", swin_config, checkpoint(gaeor_run), "--tta", *where)
    assert metrics(tmp_path)["ece"] != pytest.approx(gaeor_run["ece"])


def test_our_test_takes_stock_flags(swin_config, gaeor_run, leaves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*flags):
        arguments = ["test", swin_config, gaeor_run["model"], "--data", leaves, *flags]
        assert main([*map(str, arguments), "--work-dir", "."]) == 0

    def scores(*flags):
        run("--out", f"{flags}.pkl", *flags)
        found = pickle.loads(Path(f"{flags}.pkl").read_bytes())
        return torch.stack([item["pred_score"].float() for item in found])

    run("--out", "m.json", "--out-item", "metrics", "--show-dir", "drawn")
    assert json.loads(Path("m.json").read_text())["top1"] == gaeor_run["top1"]
    drawn = np.array(Image.open("drawn/9_6.predicted.png").convert("RGB")).astype(int)
    red, _, blue = drawn[drawn[..., 1] > drawn[..., 2] + 30].mean(axis=0)
    assert red > blue and len(os.listdir("drawn")) == 9  # as in the generated leaf
    Path("drawn/9_6.predicted.png").write_text("drawn on")
    again = ["test", swin_config, gaeor_run["model"], "--data", leaves, "--show-dir", "drawn"]
    assert main([*map(str, again), "--work-dir", "."]) == 1
    assert Path("drawn/9_6.predicted.png").read_text() == "drawn on"

    model, plain = apis.load_model(gaeor_run["model"]), scores()
    dataset = apis.load_config(swin_config, leaves).test_dataloader.dataset
    images = torch.stack([item["inputs"] for item in mmpretrain.datasets.build_dataset(dataset)])
    mirrored = model(model.data_preprocessor({"inputs": images.flip(3)})["inputs"]).softmax(dim=1)
    torch.testing.assert_close(scores("--tta"), (plain + mirrored) / 2, atol=1e-4, rtol=0)
    assert 0 < (scores("--amp") - plain).abs().max() < 0.2


def test_stock_kfold(stock, swin_config, leaves, tmp_path):
    arguments = ["--num-splits", 3, "--seed", 1, "--work-dir", tmp_path]
    stock("kfold-cross-valid.py", swin_config, *arguments, *roots(leaves, "train"))
    tables = [(tmp_path / f"fold{n}/outcomes.csv").read_text().splitlines()[1:] for n in range(3)]
    scored = sorted(row.split(",")[0].strip('"') for table in tables for row in table)
    assert scored == sorted(map(str, leaves.glob("train/*/*.png")))
    assert apis.load_model(tmp_path / "fold2/model.safetensors").head.num_classes == 3


def test_stock_confusion_matrix(stock, swin_config, gaeor_run, leaves, tmp_path):
    arguments = [checkpoint(gaeor_run), "--out", "m.pkl", "--show-path", "m.png"]
    stock("analysis_tools/confusion_matrix.py", swin_config, *arguments, *roots(leaves, "test"))
    matrix = pickle.loads((tmp_path / "m.pkl").read_bytes())
    assert matrix.sum(dim=1).tolist() == [3, 3, 3] and (tmp_path / "m.png").exists()
    assert 100 * matrix.trace().item() / 9 == pytest.approx(gaeor_run["top1"])


def test_stock_cam(stock, swin_config, vit_config, gaeor_run, transfg_run, leaves, tmp_path):
    image, flags = leaves / "test/cultivar_01/4.png", ["--vit-like", "--save-path", "cam.png"]
    for config, weights, more in [
        (swin_config, checkpoint(gaeor_run), []),
        (vit_config, transfg_run["model"], ["--target-layers", "backbone.layers.2.ln1"]),
    ]:
        stock("visualization/vis_cam.py", image, config, weights, *flags, *more)
        assert Image.open(tmp_path / "cam.png").size == (56, 56)
        (tmp_path / "cam.png").unlink()


@pytest.mark.parametrize(("name", "size"), [("gaeor_swinb_cotton80", 64), ("transfg_vitb_cub", 16)])
def test_stock_scheduler_plot(name, size, stock, tmp_path):
    arguments = ["-d", size, "--not-show", "-s", "lr.png"]
    stock("visualization/vis_scheduler.py", ROOT / f"configs/{name}.py", *arguments)
    assert (tmp_path / "lr.png").exists()


def test_val_alone(swin_config, gaeor_run, leaves, tmp_path):
    options = {"val_dataloader.dataset.split": "test", "default_hooks.checkpoint.save_best": "auto"}
    cfg = apis.load_config(swin_config, leaves, options)
    cfg.work_dir, cfg.load_from = str(tmp_path), gaeor_run["model"]
    assert RUNNERS.build(cfg).val()["ece"] == pytest.approx(gaeor_run["ece"])


def test_the_hub_lists_both_methods():
    shipped = [path.stem for name in ("gaeor", "transfg") for path in ROOT.glob(f"configs/{name}*")]
    assert mmpretrain.list_models("gaeor") + mmpretrain.list_models("transfg") == sorted(shipped)
    model = mmpretrain.get_model("gaeor_swinb_soyglobal", backbone=dict(arch="tiny"))
    assert model.head.num_classes == 1938


def test_get_model_never_leaves_a_random_head(swin_config, gaeor_run):
    cfg = Config.fromfile(swin_config)
    model = mmpretrain.get_model(cfg, gaeor_run["model"])
    torch.testing.assert_close(model.state_dict(), apis.load_model(gaeor_run["model"]).state_dict())
    with pytest.raises(InputError, match="has 3 classes and the config 80"):
        mmpretrain.get_model(cfg, gaeor_run["model"], head=dict(num_classes=80))


def test_stock_loading_stays_restricted(swin_config, tmp_path):
    torch.save({"state_dict": {}, "x": Call(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "bad.pth")
    with pytest.raises(InputError, match="not safe to open"):
        mmpretrain.get_model(Config.fromfile(swin_config), str(tmp_path / "bad.pth"))
    assert not (tmp_path / "ran").exists()
