"""Settings that MMEngine would follow to a wrong result, put right in a copy of a run's config."""

import inspect
from typing import Any

from mmengine import Config
from mmpretrain.registry import DATASETS

from gaeor_mm.datasets.nesting import map_plain, plain_configs
from gaeor_mm.engine.config import loaders_of, replaced, with_datasets
from gaeor_mm.engine.metric import Scores
from gaeor_mm.errors import InputError, listing
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.describing import portable

Settled = tuple[Config, list[str]]  # a new config, and what the user should be told of it
_IN_ORDER = {"type": "DefaultSampler", "shuffle": False}


def read_as_predict_does(cfg: Config) -> Settled:
    """OpenCV and our reader differ on transparency, profiles and depth, so a run uses ours."""

    def with_our_reader(dataset: ConfigDict, split: str) -> ConfigDict:
        first, *rest = dataset.get("pipeline") or [{}]
        if first.get("type") != "LoadImageFromFile":
            return dataset
        if first.get("color_type", "color") != "color":
            raise InputError("LoadImageFromFile's color_type can only be 'color' here")
        return {**dataset, "pipeline": [{"type": "LoadScan"}, *rest]}

    settled = with_datasets(cfg, with_our_reader)
    if loaders_of(settled) == loaders_of(cfg):
        return settled, []
    return settled, ["LoadScan reads the images in place of LoadImageFromFile, as in prediction"]


def drop_inherited_split(cfg: Config) -> Config:
    """Our loaders' ``split`` stays in a config that changes their type, to one that has none."""

    def fitting(dataset: ConfigDict, _: str) -> ConfigDict:
        kinds = getattr(DATASETS.get(dataset["type"]), "__mro__", ())
        if not kinds or any("split" in inspect.signature(k.__init__).parameters for k in kinds):
            return dataset
        return {key: value for key, value in dataset.items() if key != "split"}

    return with_datasets(cfg, fitting)


def with_whole_lora(cfg: Config) -> Config:
    """``LoRAModel`` stores no base weights, and calls a layer's name a ``type``."""
    backbone = cfg.model.get("backbone") or {}
    if backbone.get("type") != "LoRAModel":
        return cfg
    targets = [
        {"layer" if key == "type" else key: value for key, value in target.items()}
        for target in backbone.get("targets", [])
    ]
    backbone = {**backbone, "type": "LoRABackbone", "targets": targets}
    return replaced(cfg, model={**cfg.model, "backbone": backbone})


def cut_out_leaves(cfg: Config) -> Config:
    def cutting(dataset: ConfigDict, split: str) -> ConfigDict:
        load, *rest = dataset["pipeline"]
        if load["type"] != "LoadScan" or not load.get("size"):
            raise InputError(f"to cut out leaves, the {split} pipeline needs LoadScan with a size")
        return {**dataset, "pipeline": [{**load, "leaves": True}, *rest]}

    return with_datasets(cfg, cutting)


def score_each_image_once(cfg: Config) -> Settled:
    """A sampler that shuffles, repeats or drops images would part predictions from their images."""
    keys = ("batch_sampler", "drop_last", "num_batch_per_epoch")
    loaders = {}
    overruled = []
    for name in filter(cfg.get, ("val_dataloader", "test_dataloader")):
        overruled += [f"{name}.{key}" for key in keys if cfg[name].get(key)]
        if portable(cfg[name].get("sampler", _IN_ORDER)) != _IN_ORDER:
            overruled.append(f"{name}.sampler")
        kept = {key: value for key, value in cfg[name].items() if key not in keys}
        loaders[name] = {**kept, "sampler": _IN_ORDER}
    note = f"passed over {listing(overruled, 8)}: a score takes each image once, in order"
    return replaced(cfg, **loaders), [note] if overruled else []


def with_classes(cfg: Config, count: int) -> Config:
    parts = ("head", "data_preprocessor")
    sized = {part: {**cfg.model.get(part, {}), "num_classes": count} for part in parts}
    return replaced(cfg, model={**cfg.model, **sized})


def metrics_of(evaluator: Any) -> list[Any]:
    metrics = evaluator.get("metrics", evaluator) if isinstance(evaluator, dict) else evaluator
    return [metrics] if isinstance(metrics, dict) else list(metrics)


def always_score(cfg: Config) -> Config:
    """``metrics.json`` and ``outcomes.csv`` need ``Scores``, whatever else the user measures."""
    metrics = metrics_of(cfg.get("test_evaluator") or [])
    if not metrics or any(metric["type"] == "Scores" for metric in metrics):
        return cfg
    return replaced(cfg, test_evaluator=[*metrics, {"type": "Scores"}])


def settle_checkpoints(cfg: Config, can_choose: bool) -> Settled:
    """``can_choose`` says whether there is a val split that isn't the test split."""
    hook = dict(cfg.get("default_hooks", {}).get("checkpoint") or {})
    if not hook or not cfg.get("train_dataloader"):
        return cfg, []
    if hook.get("type") == "CheckpointHook" and "://" not in str(hook.get("out_dir")):
        hook["type"] = "WholeCheckpointHook"
    best = hook.get("save_best")
    notes = []
    if best and not can_choose:
        notes = ["save_best has no val split of its own, so the model is the last epoch's"]
    elif best and all(metric["type"] == "Scores" for metric in metrics_of(cfg.val_evaluator)):
        keys = [best] if isinstance(best, str) else best
        if unknown := [key for key in keys if key not in ("auto", *Scores.RANKED)]:
            raise InputError(f"save_best must be one of {Scores.RANKED}, not {listing(unknown)}")
        if keys == ["ece"]:
            hook.setdefault("rule", "less")
    return replaced(cfg, default_hooks={**cfg.default_hooks, "checkpoint": hook}), notes


def check_early_stopping(cfg: Config, has_val: bool) -> list[str]:
    """Refuse a hook that watches a score that never comes, or say that there is no val split."""
    hooks = [*(cfg.get("custom_hooks") or []), *cfg.get("default_hooks", {}).values()]
    watched = [h.get("monitor") for h in hooks if h and h.get("type") == "EarlyStoppingHook"]
    if not watched or not cfg.get("train_dataloader"):
        return []
    if not has_val:
        return ["EarlyStoppingHook has no val split to watch, so it cannot stop the run"]
    only_ours = all(metric["type"] == "Scores" for metric in metrics_of(cfg.val_evaluator))
    if only_ours and (unknown := [k for k in watched if k not in (*Scores.RANKED, "val_loss")]):
        raise InputError(f"monitor must be one of {Scores.RANKED}, not {listing(unknown)}")
    return []


def _filled(own: Any, stored: Any) -> Any:
    """``own``, with each entry of ``stored`` that it lacks, down through parts of one type."""
    if not (isinstance(own, dict) and isinstance(stored, dict)):
        return own
    if own.get("type") != stored.get("type"):
        return own
    return {**stored, **{key: _filled(value, stored.get(key)) for key, value in own.items()}}


def resume_card(cfg: Config, card: ModelCard) -> Settled:
    """What a config leaves unsaid of its method stays as the checkpoint was trained."""
    method = {key: value for key, value in card.model.items() if key != "backbone"}
    model = _filled(cfg.model, method)
    kept = _differences(portable(cfg.model), portable(model), "model")
    note = f"took from the checkpoint what the config leaves unsaid: {listing(kept, 12)}"
    return replaced(cfg, model=model), [note] if kept else []


def _differences(ours: object, theirs: object, place: str) -> list[str]:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return [] if ours == theirs else [place]
    keys = dict.fromkeys([*ours, *theirs])
    return [d for k in keys for d in _differences(ours.get(k), theirs.get(k), f"{place}.{k}")]


def adopt_card(cfg: Config, card: ModelCard) -> Settled:
    """Test a model as it was trained: with its own architecture and preprocessing."""
    from_data = ("model.head.num_classes", "model.data_preprocessor.num_classes", "model.train_cfg")
    overruled = _differences(portable(cfg.model), card.model, "model")
    overruled = [place for place in overruled if place not in from_data]
    decided = {key: value for key, value in card.pipeline[0].items() if key in ("cache", "leaves")}
    for split, loader in loaders_of(cfg).items():
        for dataset in plain_configs(loader.dataset):
            first, *rest = portable(dataset["pipeline"])
            if [{**first, **decided}, *rest] != card.pipeline:
                overruled.append(f"{split}_dataloader's pipeline")
    cfg = with_datasets(cfg, lambda own, _: {**own, "pipeline": card.steps(cache=True)})
    note = (
        f"tested as it was trained, which overrules the config's {listing(overruled, 12)}; "
        "to follow the config, give --cfg-options as_trained=False"
    )
    return replaced(cfg, model=card.model), [note] if overruled else []


def add_mirror_view(cfg: Config) -> Config:
    """MMPretrain's default test-time augmentation, unless the config has a ``tta_pipeline``."""

    def mirrored(dataset: ConfigDict) -> ConfigDict:
        *steps, pack = dataset["pipeline"]
        flips = [{"type": "RandomFlip", "prob": 1.0}, {"type": "RandomFlip", "prob": 0.0}]
        both = {"type": "TestTimeAug", "transforms": [flips, [pack]]}
        return {**dataset, "pipeline": cfg.get("tta_pipeline") or [*steps, both]}

    dataset = map_plain(cfg.test_dataloader.dataset, mirrored)
    return replaced(cfg, test_dataloader={**cfg.test_dataloader, "dataset": dataset})
