"""Settings that MMEngine would follow to a wrong result, put right in a run's own config.

Each function changes the config that it is given, and returns what the user should be told.
"""

from typing import Any

from mmengine import Config

from gaeor_mm.datasets.nesting import plain_configs
from gaeor_mm.engine.metric import Scores
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import SPLITS
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.describing import portable

_IN_ORDER = {"type": "DefaultSampler", "shuffle": False}


def loaders_of(cfg: Config) -> dict[str, Any]:
    return {split: cfg[key] for split in SPLITS if cfg.get(key := f"{split}_dataloader")}


def drop_split(cfg: Config, split: str) -> None:
    keys = ["optim_wrapper", "param_scheduler"] if split == "train" else [f"{split}_evaluator"]
    for key in (f"{split}_dataloader", f"{split}_cfg", *keys):
        cfg[key] = None


def read_as_predict_does(cfg: Config) -> list[str]:
    """OpenCV and our reader differ on transparency, profiles and depth, so a run uses ours."""
    notes = []
    for loader in loaders_of(cfg).values():
        for dataset in plain_configs(loader.dataset):
            first, *rest = dataset.get("pipeline") or [{}]
            if first.get("type") != "LoadImageFromFile":
                continue
            if first.get("color_type", "color") != "color":
                raise InputError("LoadImageFromFile's color_type can only be 'color' here")
            dataset["pipeline"] = [{"type": "LoadScan"}, *rest]
            notes = ["LoadScan reads the images in place of LoadImageFromFile, as in prediction"]
    return notes


def cut_out_leaves(cfg: Config) -> None:
    for split, loader in loaders_of(cfg).items():
        for dataset in plain_configs(loader.dataset):
            load, *rest = dataset["pipeline"]
            if load["type"] != "LoadScan" or not load.get("size"):
                raise InputError(
                    f"to cut out leaves, the {split} pipeline needs LoadScan with a size"
                )
            dataset["pipeline"] = [{**load, "leaves": True}, *rest]


def score_each_image_once(cfg: Config) -> list[str]:
    """A sampler that shuffles, repeats or drops images would part predictions from their images."""
    notes = []
    for split, loader in loaders_of(cfg).items():
        if split == "train":
            continue
        keys = ("batch_sampler", "drop_last", "num_batch_per_epoch")
        overruled = [key for key in keys if loader.pop(key, None)]
        if portable(loader.get("sampler", _IN_ORDER)) != _IN_ORDER:
            overruled.append("sampler")
        loader["sampler"] = dict(_IN_ORDER)
        if overruled:
            places = listing(f"{split}_dataloader.{key}" for key in overruled)
            notes.append(f"passed over {places}: a score takes each image once, in order")
    return notes


def metrics_of(evaluator: Any) -> list[Any]:
    metrics = evaluator.get("metrics", evaluator) if isinstance(evaluator, dict) else evaluator
    return [metrics] if isinstance(metrics, dict) else list(metrics)


def always_score(cfg: Config) -> None:
    """``metrics.json`` and ``outcomes.csv`` need ``Scores``, whatever else the user measures."""
    if cfg.get("test_evaluator"):
        metrics = metrics_of(cfg.test_evaluator)
        if all(metric["type"] != "Scores" for metric in metrics):
            cfg.test_evaluator = [*metrics, {"type": "Scores"}]


def settle_checkpoints(cfg: Config, can_choose: bool) -> list[str]:
    """``can_choose`` says whether there is a val split that isn't the test split."""
    hook = cfg.get("default_hooks", {}).get("checkpoint")
    if not hook or not cfg.get("train_dataloader"):
        return []
    if hook.get("type") == "CheckpointHook" and "://" not in str(hook.get("out_dir")):
        hook["type"] = "WholeCheckpointHook"
    if not (best := hook.get("save_best")):
        return []
    if not can_choose:
        return ["save_best has no val split of its own, so the model is the last epoch's"]
    if all(metric["type"] == "Scores" for metric in metrics_of(cfg.val_evaluator)):
        keys = [best] if isinstance(best, str) else best
        if unknown := [key for key in keys if key not in ("auto", *Scores.RANKED)]:
            raise InputError(f"save_best must be one of {Scores.RANKED}, not {listing(unknown)}")
        if keys == ["ece"]:
            hook.setdefault("rule", "less")
    return []


def _differences(ours: object, theirs: object, place: str) -> list[str]:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return [] if ours == theirs else [place]
    keys = dict.fromkeys([*ours, *theirs])
    return [d for k in keys for d in _differences(ours.get(k), theirs.get(k), f"{place}.{k}")]


def adopt_card(cfg: Config, card: ModelCard) -> list[str]:
    """Test a model as it was trained: with its own architecture and preprocessing."""
    from_data = ("model.head.num_classes", "model.data_preprocessor.num_classes", "model.train_cfg")
    overruled = _differences(portable(cfg.model), card.model, "model")
    overruled = [place for place in overruled if place not in from_data]
    cfg.model = card.model
    for split, loader in loaders_of(cfg).items():
        for dataset in plain_configs(loader.dataset):
            first, *rest = portable(dataset["pipeline"])
            decided = {
                key: value for key, value in card.pipeline[0].items() if key in ("cache", "leaves")
            }
            if [{**first, **decided}, *rest] != card.pipeline:
                overruled.append(f"{split}_dataloader's pipeline")
            dataset["pipeline"] = card.steps(cache=True)
    if not overruled:
        return []
    return [
        f"tested as it was trained, which overrules the config's {listing(overruled, 12)}; "
        "to follow the config, give --cfg-options as_trained=False"
    ]


def add_mirror_view(cfg: Config) -> None:
    """MMPretrain's default test-time augmentation, unless the config has a ``tta_pipeline``."""
    flips = [{"type": "RandomFlip", "prob": 1.0}, {"type": "RandomFlip", "prob": 0.0}]
    for dataset in plain_configs(cfg.test_dataloader.dataset):
        *steps, pack = dataset["pipeline"]
        both = {"type": "TestTimeAug", "transforms": [flips, [pack]]}
        dataset["pipeline"] = cfg.get("tta_pipeline") or [*steps, both]
