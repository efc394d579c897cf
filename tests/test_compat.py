"""Each work-around, beside the upstream failure that it answers."""

import logging
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from support import finish, start

from gaeor_mm.compat import runner as compat
from gaeor_mm.compat.distributed import start_process_group
from gaeor_mm.datasets import ImageSet
from gaeor_mm.weights.stored import read_stored


def test_importing_is_light_and_registers_everything_in_either_order():
    lookups = """
from mmpretrain.registry import DATASETS, MODELS
for name in "GAEor SDANeck PolarHead TransFG PartSelection ContrastiveLoss".split():
    assert MODELS.get(name).__module__.startswith("gaeor_mm"), name
for name in "Cotton80 SoyLocal SoyGene SoyAgeing SoyGlobal StanfordDogs NABirds INat2017".split():
    assert DATASETS.get(name).__module__.startswith("gaeor_mm"), name
"""
    ours_first = """
import sys, gaeor_mm.cli.main
assert not {"torch", "numpy", "mmengine"} & set(sys.modules)
"""
    # As if pycocotools were installed beside transformers: importing the models would then fail.
    theirs_first = """
import mmpretrain.utils.dependency
mmpretrain.utils.dependency.WITH_MULTIMODAL = True
import gaeor_mm
"""
    for process in [start(sys.executable, "-c", c + lookups) for c in (ours_first, theirs_first)]:
        finish(process)


def test_a_config_inherits_ours_and_the_zoos_by_name(tmp_path):
    (tmp_path / "mine.py").write_text("_base_ = ['gaeor_mm::gaeor_swinb_cotton80.py']")
    backbone = Config.fromfile(tmp_path / "mine.py").model.backbone
    assert (backbone.type, backbone.arch, backbone.drop_path_rate) == ("FusedSwin", "base", 0.5)


def test_a_runners_checkpoint_opens_with_weights_only_on(gaeor_run):
    path = Path(gaeor_run["model"]).with_name("epoch_2.pth")
    with pytest.raises(pickle.UnpicklingError, match="HistoryBuffer"):
        torch.load(path, weights_only=True)
    history = read_stored(path).checkpoint["message_hub"]["log_scalars"]["train/loss"]
    assert history.statistics("max") >= history.statistics("mean") > 0


def test_workers_persist_only_if_there_are_any():
    with pytest.raises(ValueError, match="persistent_workers"):
        torch.utils.data.DataLoader([0], persistent_workers=True)
    options = compat.loader_options({"num_workers": 0, "persistent_workers": True}, "cpu")
    assert list(torch.utils.data.DataLoader([0], **options)) == [0]
    assert compat.loader_options({"num_workers": 1}, "cpu")["persistent_workers"]


def test_only_upstreams_stale_notices_are_kept_off_the_console():
    assert not compat.is_news(logging.makeLogRecord({"msg": '"FileClient" will be deprecated'}))
    assert compat.is_news(logging.makeLogRecord({"msg": "Saving checkpoint at 1 epochs"}))


def test_find_loader_comes_back_where_python_lacks_it():
    code = """
import pkgutil
vars(pkgutil).pop("find_loader", None)
import gaeor_mm
from mmengine.utils.dl_utils import mmcv_full_available
assert mmcv_full_available() is False
"""
    finish(start(sys.executable, "-c", code))


def test_mpi_ranks_take_their_own_gpu_and_wait_long(monkeypatch):
    asked = {}
    environment = {"LOCAL_RANK": "0", "OMPI_COMM_WORLD_LOCAL_RANK": "3"}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr("mmengine.dist.init_dist", lambda _, **options: asked.update(options))
    start_process_group("mpi", "cuda", {"backend": "nccl"})
    assert environment["LOCAL_RANK"] == "3" and asked["timeout"] > 3600


@pytest.mark.parametrize(("turn", "bgr"), [(1 / 3, (0, 255, 0)), (-1 / 3, (255, 0, 0))])
def test_hue_turns_either_way(turn, bgr):
    import mmcv

    red = np.full((2, 2, 3), (0, 0, 255), np.uint8)
    assert np.abs(mmcv.adjust_hue(red, turn, backend="pillow")[0, 0] - np.array(bgr)).max() < 10


def test_a_subset_copies_its_data_set_as_it_is_now(leaves):
    dataset = ImageSet(str(leaves))
    dataset.get_subset([0])
    dataset.catalog.notes.append("new")
    assert dataset.get_subset([0]).catalog.notes == ["new"]
