"""Planning a run makes new configs, and leaves the ones that it is given alone."""

import copy

import pytest

from gaeor_mm import apis
from gaeor_mm.engine import settling
from gaeor_mm.engine.config import without_splits
from gaeor_mm.engine.plan import plan_run
from gaeor_mm.engine.run_data import read_run_data
from gaeor_mm.scans.learned import Learned


@pytest.fixture
def unsettled(swin_config, leaves, tmp_path):
    """A config in which every step of the plan finds something to change."""
    cfg = apis.load_config(swin_config, leaves)
    cfg.work_dir = str(tmp_path)
    cfg.train_dataloader.dataset = dict(
        type="ConcatDataset", datasets=[dict(cfg.train_dataloader.dataset)] * 2
    )
    cfg.test_dataloader.update(drop_last=True, sampler=dict(type="DefaultSampler", shuffle=True))
    cfg.test_evaluator = dict(type="Accuracy")
    cfg.default_hooks.checkpoint.update(type="CheckpointHook", save_best="ece")
    return cfg


def changes_only_its_result(function, cfg, *arguments):
    before = copy.deepcopy(cfg.to_dict())
    result = function(cfg, *arguments)
    assert cfg.to_dict() == before
    return result


def test_each_step_returns_a_new_config(unsettled, gaeor_run, leaves):
    steps = [
        (settling.cut_out_leaves,),
        (settling.score_each_image_once,),
        (settling.with_classes, 3),
        (settling.always_score,),
        (settling.settle_checkpoints, True),
        (settling.adopt_card, apis.load_model(gaeor_run["model"]).card),
        (settling.add_mirror_view,),
        (without_splits, "train", "val"),
        (apis.load_config, leaves / "train", {"data_choices": {"class_level": 1}}),
    ]
    for step, *arguments in steps:
        result = changes_only_its_result(step, unsettled, *arguments)
        settled = result[0] if isinstance(result, tuple) else result
        assert settled.to_dict() != unsettled.to_dict(), step.__name__
    changes_only_its_result(read_run_data, unsettled, None, Learned())

    unsettled.test_dataloader.dataset.pipeline[0] = dict(type="LoadImageFromFile")
    settled, notes = changes_only_its_result(settling.read_as_predict_does, unsettled)
    assert settled.test_dataloader.dataset.pipeline[0] == dict(type="LoadScan") and len(notes) == 1


@pytest.mark.parametrize("testing", [False, True])
def test_a_plan_leaves_its_config_alone_and_repeats(testing, unsettled, gaeor_run):
    if testing:
        unsettled.update(load_from=gaeor_run["model"], train_dataloader=None, tta=True)
    first, second = (changes_only_its_result(plan_run, unsettled) for _ in range(2))
    assert first.cfg.to_dict() == second.cfg.to_dict() != unsettled.to_dict()
    assert first.notes == second.notes != ()
