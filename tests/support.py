"""Tiny models and configs, and ways to run the tools."""

import copy
import csv
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from mmpretrain.structures import DataSample
from PIL import Image
from safetensors.torch import load_file
from scipy import ndimage

from gaeor_mm import apis
from gaeor_mm.collection.extractor import Spec
from gaeor_mm.errors import DownloadError
from gaeor_mm.leaves.leaf import mask_of
from gaeor_mm.weights.extractors import IMAGENET, PRESETS, build_extractor
from gaeor_mm.weights.model_file import build_model

ROOT = Path(__file__).parent.parent
SWIN = dict(
    arch=dict(_delete_=True, embed_dims=16, depths=[2, 2], num_heads=[1, 2]),
    out_indices=[1],
    init_cfg=None,
)
VIT = dict(
    arch=dict(_delete_=True, embed_dims=24, num_layers=4, num_heads=3, feedforward_channels=96),
    img_size=56,
    init_cfg=None,
)
# For the `extra` of a config that inherits CLE-ViT's.
TWO_VIEWS = """
two_views = dict(type="TwoViews", both=augment, second=[dict(type="ShuffleParts")])
train_dataloader["dataset"] = dict(pipeline=[load, two_views, pack])
"""


def write_config(folder, parent, backbone, extra=""):
    """A config outside the repository that inherits a shipped one and shrinks it."""
    path = folder / "tiny.py"
    path.write_text(f"""
_base_ = ["gaeor_mm::{parent}.py"]
model = dict(backbone={backbone!r})
load, pack = dict(type="LoadScan", size=63), dict(type="PackInputs")
augment = [dict(type="RandomCrop", crop_size=56), dict(type="RandomFlip", prob=0.5)]
train_dataloader = dict(batch_size=4, num_workers=0, dataset=dict(pipeline=[load, *augment, pack]))
test_dataloader = dict(
    batch_size=2,
    num_workers=0,
    dataset=dict(pipeline=[load, dict(type="CenterCrop", crop_size=56), pack]),
)
val_dataloader = dict(test_dataloader)
find_leaves = False
precision = "float32"
train_cfg = dict(max_epochs=2, val_interval=1)
default_hooks = dict(checkpoint=dict(interval=1))
{extra}
""")
    return path


def tiny_model(config, **options):
    """A shipped config's model with a tiny backbone and five classes."""
    backbone = SWIN if "gaeor" in str(config) or "swin" in str(config) else VIT
    small = dict(backbone=copy.deepcopy(backbone), head=dict(num_classes=5))
    cfg = apis.load_config(config, options={"model": small})
    cfg.merge_from_dict({f"model.{key}": value for key, value in options.items()})
    model = build_model(cfg.model)
    model.init_weights()
    return model


def random_extractor():
    """What `gaeor fit` reads leaves with, without its download."""
    backbone, side = PRESETS[True]["convnext"]
    pipeline = [dict(type="LoadScan", size=side, leaves=True, masked=True, draft=True)]
    return build_extractor(Spec(backbone, IMAGENET, 2, True, pipeline))


def small_cut_outs():
    """Has `gaeor fit`'s default read leaves at 128 px, for a fifth of the work."""
    return mock.patch.dict(PRESETS[True], convnext=(PRESETS[True]["convnext"][0], 128))


def assert_carries_its_mask(leaf):
    """All of the specimen reads as leaf, and nothing beyond its soft rim."""
    carried = mask_of(leaf.pixels)
    assert carried[leaf.mask].all()
    assert not carried[~ndimage.binary_dilation(leaf.mask, np.ones((3, 3)), iterations=2)].any()


def labelled(*labels):
    return [DataSample().set_gt_label(label) for label in labels]


def scramble(model, scale=0.3):
    """Give every parameter a value of its own, so that none can be swapped or lost unnoticed."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(scale * torch.randn_like(parameter))
    return model


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def noise(path, seed, size=(20, 16)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path)
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(*command, cwd=ROOT, stdin=None, **env):
    """A process of this environment, on the CPU, with its output captured."""
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "VIRTUAL_ENV": sys.prefix,
        "PORT": free_port(),
        "OMP_NUM_THREADS": 1,
        "CUDA_VISIBLE_DEVICES": "",
        **env,
    }
    return subprocess.Popen(
        [str(part) for part in command],
        cwd=cwd,
        env={key: str(value) for key, value in env.items()},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    output, _ = process.communicate(timeout=300)
    if process.returncode != status and (refusal := re.search(".*the download failed.*", output)):
        raise DownloadError(refusal[0])
    assert process.returncode == status, output
    return output


def metrics(folder):
    return json.loads((Path(folder) / "metrics.json").read_text())


def logged(folder, name):
    """A scalar at each step of the folder's run."""
    rows = next(Path(folder).glob("*/vis_data/scalars.json")).read_text().splitlines()
    return [row[name] for row in map(json.loads, rows) if name in row]


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)
