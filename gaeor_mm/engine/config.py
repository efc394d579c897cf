"""Finding a config, reading it as plain values, and making changed copies of it."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from mmengine import FUNCTIONS, Config, Registry
from mmengine.config.utils import ConfigParsingError
from mmpretrain import registry as mmpretrain_registries

from gaeor_mm.datasets.benchmarks import UFG, SoyAgeing
from gaeor_mm.datasets.nesting import map_plain
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import SPLITS
from gaeor_mm.utils.files import CONFIGS, PathLike
from gaeor_mm.weights.allowed import registered
from gaeor_mm.weights.card import ConfigDict

_REGISTRIES = [r for r in vars(mmpretrain_registries).values() if isinstance(r, Registry)]


def _registered_name(component: Callable[..., Any]) -> str | None:
    for registry in (*_REGISTRIES, FUNCTIONS):
        if registry.scope != "mmpretrain" and registry is not FUNCTIONS:
            continue
        names = [*registry.module_dict, *(registry.parent.module_dict if registry.parent else ())]
        for name in sorted(names, key=lambda name: name != getattr(component, "__name__", "")):
            if registry.module_dict.get(name, component) is not component:
                continue
            if registered(name, registry) is component:
                return name
    return None


def _plain(value: Any, key: object = None) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_plain(item) for item in value)
    if key in ("type", "constructor", "runner_type") and callable(value):
        # A registry imports a dotted name, so a class that isn't registered still builds.
        name = _registered_name(value) or f"{value.__module__}.{value.__qualname__}"
        return f"mmpretrain.{name}" if key == "runner_type" else name
    return value


def plain_config(cfg: Config) -> Config:
    """Return a copy with each class under its registered name, and without mere imports."""
    values = {key: _plain(cfg[key], key) for key in cfg}
    kept = {k: v for k, v in values.items() if not callable(v) and not isinstance(v, ModuleType)}
    return Config(kept, cfg_text=cfg.text, filename=cfg.filename, format_python_code=False)


def replaced(cfg: Config, **entries: Any) -> Config:
    """Return a copy with these top-level entries in place of its own."""
    values = {**cfg, **entries}
    return plain_config(Config(values, cfg.text, cfg.filename, format_python_code=False))


def loaders_of(cfg: Config) -> dict[str, Any]:
    """Return the config of each loader that is in use, by split."""
    return {split: cfg[key] for split in SPLITS if cfg.get(key := f"{split}_dataloader")}


def with_datasets(cfg: Config, change: Callable[[ConfigDict, str], ConfigDict]) -> Config:
    """Return a copy with ``change(dataset, split)`` in place of each plain data set."""

    def changed(loader: ConfigDict, split: str) -> ConfigDict:
        return {**loader, "dataset": map_plain(loader["dataset"], lambda own: change(own, split))}

    loaders = loaders_of(cfg).items()
    return replaced(cfg, **{f"{split}_dataloader": changed(own, split) for split, own in loaders})


def without_splits(cfg: Config, *splits: str) -> Config:
    """Return a copy that has no loader or loop for these splits."""
    keys = [f"{split}_{key}" for split in splits for key in ("dataloader", "cfg")]
    for split in splits:
        keys += ["optim_wrapper", "param_scheduler"] if split == "train" else [f"{split}_evaluator"]
    return replaced(cfg, **dict.fromkeys(keys))


def find_config(name: PathLike) -> Path:
    """Return a file, or a shipped config by its name, such as ``gaeor_swint_custom``."""
    given = Path(name).expanduser()
    stem = str(name).removeprefix("configs/").removesuffix(".py")
    for path in (given, CONFIGS / f"{stem}.py"):
        if path.is_file():
            return path
    shipped = sorted(path.stem for path in CONFIGS.glob("*.py"))
    raise InputError(f"{name}: no such config; the shipped ones are {listing(shipped, 99)}")


def _pointed_at(dataset: ConfigDict, data: Path, split: str) -> ConfigDict:
    """A benchmark's class stays if it finds its own folder there; anything else is an ImageSet."""
    kind = mmpretrain_registries.DATASETS.get(dataset["type"])
    if isinstance(kind, type) and issubclass(kind, UFG):
        root = SoyAgeing.stage_root(str(data), dataset["stage"]) if "stage" in dataset else data
        if kind.locate(Path(root or data)):
            return {**dataset, "data_root": str(data)}
    kept = {key: value for key, value in dataset.items() if key in ("split", "pipeline", "indices")}
    return {"type": "ImageSet", "data_root": str(data), "split": split, **kept}


def load_config(
    config: PathLike | Config,
    data: PathLike | None = None,
    options: Mapping[str, object] | None = None,
) -> Config:
    """Return a config in plain values.

    Args:
        config: A file, a shipped config's name, or a config, which is left as it is.
        data: A folder or table for every loader, as ``--data`` takes.
        options: Overrides, such as ``{"train_cfg.max_epochs": 5}``.
    """
    if not isinstance(config, Config):
        path = find_config(config)
        try:
            config = Config.fromfile(path, format_python_code=False)
        except (OSError, SyntaxError, KeyError, NameError, TypeError, ConfigParsingError) as error:
            raise InputError(f"{path}: is not a valid config: {error}") from error
    cfg = plain_config(config)
    cfg.merge_from_dict(copy.deepcopy(dict(options or {})))  # It would take `_delete_` out of them.
    if data is not None:
        cfg = with_datasets(
            cfg, lambda own, split: _pointed_at(own, Path(data).expanduser(), split)
        )
    if choices := cfg.get("data_choices"):
        cfg = with_datasets(cfg, lambda own, _: {**own, "choices": choices})
    return cfg
