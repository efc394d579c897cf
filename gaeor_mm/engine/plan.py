"""Everything about a run that is decided, or refused, before its runner is built."""

import copy
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

import numpy as np
import torch
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from gaeor_mm.compat.distributed import start_process_group
from gaeor_mm.compat.runner import use_device
from gaeor_mm.datasets.nesting import plain_configs
from gaeor_mm.datasets.sampling import seed_generators
from gaeor_mm.engine import settling
from gaeor_mm.engine.checkpoints import last_checkpoint
from gaeor_mm.engine.config import loaders_of, replaced, without_splits
from gaeor_mm.engine.optimization import choose_precision, settle_optimizer
from gaeor_mm.engine.run_data import (
    RunData,
    by_leaf,
    first_pipeline,
    loader_for_rank,
    read_run_data,
    require_packed,
)
from gaeor_mm.engine.start import Start, without_pretrained
from gaeor_mm.engine.work_dir import require_same_split
from gaeor_mm.errors import InputError
from gaeor_mm.scans.learned import Learned
from gaeor_mm.scans.preprocess import are_leaves_on_a_ground
from gaeor_mm.utils.devices import choose_for_training
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.describing import describe
from gaeor_mm.weights.model_file import build_described, require_sound
from gaeor_mm.weights.stored import read_stored


class Purpose(Enum):
    TRAIN = "train"
    RESUME = "resume"
    TEST = "test"


@dataclass(frozen=True)
class RunPlan:
    purpose: Purpose
    cfg: Config  # as the run follows it, in plain values; this is what the work folder keeps
    parts: ConfigDict  # what the Runner is given in place of the config's own entries
    device: str
    precision: str
    start: Start | None
    data: RunData
    card: ModelCard | None  # of the model file that training will leave
    notes: tuple[str, ...]  # each setting that was overruled

    @property
    def work_dir(self) -> Path:
        return Path(self.cfg.work_dir)


def _find_start(cfg: Config) -> Start | None:
    path = cfg.get("load_from")
    if cfg.get("resume") and path is None:
        path = last_checkpoint(Path(cfg.work_dir))
    return None if path is None else Start.read(path)


def _decide_purpose(cfg: Config, start: Start | None) -> Purpose:
    """MMPretrain's test.py leaves the training entries in its config, with or without data."""
    loader = cfg.get("train_dataloader")
    if not loader:
        return Purpose.TEST
    if start is None:
        return Purpose.TRAIN
    if cfg.get("resume"):
        if not start.resumable:
            raise InputError(
                f"{start.path}: has no optimiser state, so a run cannot resume from it; to start a "
                f"new run from its weights, give --cfg-options load_from={start.path}"
            )
        return Purpose.RESUME
    return Purpose.TRAIN if _has_data(loader) else Purpose.TEST


def _has_data(loader: ConfigDict) -> bool:
    dataset = next(plain_configs(loader["dataset"]))
    return dataset["type"] != "ImageSet" or dataset.get("data_root") is not None


def _storable_card(cfg: Config, data: RunData, seen: Learned) -> ModelCard:
    """The card, once it is known to reopen and to prepare an image as the run's test will."""
    *_, (split, loader) = loaders_of(cfg).items()
    pipeline = first_pipeline(loader)
    card = describe(cfg.model, pipeline, data.classes)
    own = np.array([data.findings.fingerprints[sample.path] for sample in data.samples["train"]])
    card = replace(card, tuned_on=seen | Learned(own))
    source = "the model cannot be stored, as its config"
    reopened = ModelCard.from_json(card.to_json(), source)
    build_described(reopened, source)
    images = []
    path = next(s.path for s in data.samples["train"] if not data.leaves or data.leaves[s.path])
    for seed, steps in enumerate([pipeline, *[reopened.steps(cache=True)] * 6]):
        seed_generators(seed)
        try:
            images.append(Compose(steps)({"img_path": path})["inputs"])
        except (TypeError, KeyError, AssertionError) as error:
            raise InputError(f"the test pipeline cannot be stored: {error}") from error
    if not all(torch.equal(image, images[0]) for image in images):
        raise InputError(
            f"the {split} pipeline is random, so predictions would not repeat; give "
            "test_dataloader one that isn't, even if there are no test images"
        )
    return card


def _as_given(config: Config) -> tuple[Config, ConfigDict | None]:
    """The config of the bare model, and the wrapper that MMPretrain's ``--tta`` put around it."""
    model = config.model.get("module", config.model)
    preprocessor = model.get("data_preprocessor") or config.get("data_preprocessor", {})
    scope = config.get("default_scope") or "mmpretrain"
    cfg = replaced(config, model={**model, "data_preprocessor": preprocessor}, default_scope=scope)
    return cfg, replaced(config).model if "module" in config.model else None


def _for_test(cfg: Config, start: Start | None, wrapped: bool) -> settling.Settled:
    if start is None:
        raise InputError("there is no model to test: set load_from")
    # Its training entries show that the config comes from MMPretrain's tools, which follow it.
    as_trained = cfg.get("as_trained", True) and not cfg.get("train_dataloader")
    val = cfg.get("val_dataloader")
    if wrapped or (val and cfg.get("test_dataloader") and not _has_data(val)):
        cfg = without_splits(cfg, "val")
    cfg = without_splits(cfg, "train")
    if not (start.card and as_trained):
        return cfg, []
    require_sound(read_stored(start.path))
    return settling.adopt_card(cfg, start.card)


def _finds_leaves(cfg: Config, data: RunData, start: Start | None, purpose: Purpose) -> bool:
    """As a new run's config says, or else as the start was trained, or else as the data looks."""
    load = first_pipeline(next(iter(loaders_of(cfg).values())))[0]
    if load["type"] != "LoadScan" or not load.get("size"):
        return False
    asked = cfg.get("find_leaves") if purpose is Purpose.TRAIN else None
    if load.get("leaves"):
        if asked is False:
            raise InputError("the pipeline cuts out leaves, but the config asks for whole images")
        return True
    if isinstance(asked, bool):
        return asked
    if start and start.card:
        return start.card.preprocess.leaves
    return asked == "auto" and are_leaves_on_a_ground([s.path for s in data.samples["train"]])


def _evaluator(cfg: Config, data: RunData, split: str, card: ModelCard | None) -> list[ConfigDict]:
    """A split's metrics, with ``Scores`` told how to answer as ``predict`` does with this card."""
    metrics, options = settling.metrics_of(cfg[f"{split}_evaluator"]), {}
    if card and card.calibration:
        options = {"calibration": list(card.calibration), "unfamiliar_below": card.unfamiliar_below}
    if options or data.leaves:
        index, leaves = {name: label for label, name in enumerate(data.classes)}, data.leaves or {}
        images = [(index[s.label], leaves.get(s.path, 1)) for s in data.samples[split]]
        return [{**m, **options, "images": images} if m["type"] == "Scores" else m for m in metrics]
    return metrics


def _parts(cfg: Config, data: RunData, start: Start | None, device: str) -> ConfigDict:
    """The model, loaders and evaluators, as the Runner is to build them."""
    parts = {"model": copy.deepcopy(cfg.model)}
    if start is not None:
        parts["model"]["backbone"] = without_pretrained(parts["model"]["backbone"])
    is_fitted = start and cfg.model.type == "PooledClassifier" and not cfg.get("tta")
    for split in loaders_of(cfg):
        if split not in data.datasets:
            parts |= dict.fromkeys(f"{split}_{key}" for key in ("dataloader", "cfg", "evaluator"))
            continue
        parts[f"{split}_dataloader"] = loader_for_rank(cfg, split, data.datasets[split], device)
        if split != "train":
            card = start.card if start and is_fitted else None
            parts[f"{split}_evaluator"] = _evaluator(cfg, data, split, card)
    return parts


def plan_run(config: Config) -> RunPlan:
    """Return what a run of ``config`` will do. The config itself is left as it is."""
    cfg, wrapper = _as_given(config)
    init_default_scope(cfg.default_scope)
    device = choose_for_training(cfg.get("device"))
    use_device(device)
    dist_cfg = cfg.get("env_cfg", {}).get("dist_cfg", {})
    start_process_group(cfg.get("launcher", "none"), device, dist_cfg)

    start = _find_start(cfg)
    purpose = Purpose.TEST if wrapper else _decide_purpose(cfg, start)
    cfg = settling.with_whole_lora(settling.drop_inherited_split(cfg))
    cfg, on_reading = settling.read_as_predict_does(cfg)
    cfg, on_scoring = settling.score_each_image_once(settling.always_score(cfg))
    on_start: list[str] = []
    if purpose is Purpose.TEST:
        cfg, on_start = _for_test(cfg, start, wrapped=wrapper is not None)
        if wrapper is None and cfg.get("tta"):
            wrapper = cfg.get("tta_model") or {"type": "AverageClsScoreTTA"}
            cfg = settling.add_mirror_view(cfg)
        cfg = replaced(cfg, tta=wrapper is not None)
    elif cfg.get("resume") and start is None:
        on_start = [f"{Path(cfg.work_dir).name} has no checkpoint: starting from the beginning"]

    seen = start.card.trained_on if start and start.card else Learned()
    data = read_run_data(cfg, start.classes if start and purpose is Purpose.TEST else None, seen)
    if _finds_leaves(cfg, data, start, purpose):
        cfg = settling.cut_out_leaves(cfg)
        data = by_leaf(cfg, data)
    cfg = settling.with_classes(cfg, len(data.classes))
    if start and purpose is Purpose.RESUME:
        start.require_classes(data.classes)
        require_same_split(start.path.parent, data.findings.catalog)
        cfg = replaced(cfg, randomness={**cfg.get("randomness", {}), "seed": start.seed})
        if start.card:
            cfg, on_start = settling.resume_card(cfg, start.card)
    cfg, on_checkpoints = settling.settle_checkpoints(cfg, data.has_own_val)
    on_stopping = settling.check_early_stopping(cfg, "val" in data.datasets)
    require_packed(cfg, data)

    notes = (*on_reading, *on_scoring, *on_start, *on_checkpoints, *on_stopping)
    parts = _parts(cfg, data, start, device) | {"resume": purpose is Purpose.RESUME}
    if wrapper:
        parts["model"] = {**wrapper, "module": parts["model"]}
    if purpose is Purpose.TEST:
        mixed = (cfg.get("test_cfg") or {}).get("fp16")
        precision = ("float16" if device == "cuda" else "bfloat16") if mixed else "float32"
        return RunPlan(purpose, cfg, parts, device, precision, start, data, None, notes)
    precision = choose_precision(cfg.optim_wrapper, cfg.get("precision", "auto"), device)
    parts["optim_wrapper"] = settle_optimizer(cfg.optim_wrapper, precision)
    card = _storable_card(cfg, data, seen)
    return RunPlan(purpose, cfg, parts, device, precision, start, data, card, notes)
