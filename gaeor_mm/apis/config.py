"""Finding a config, and pointing it at data."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.config.utils import ConfigParsingError
from mmpretrain.registry import DATASETS

from gaeor_mm.datasets.benchmarks import UFG, SoyAgeing
from gaeor_mm.datasets.nesting import plain_configs
from gaeor_mm.engine.naming import plain_config
from gaeor_mm.engine.settling import loaders_of
from gaeor_mm.errors import InputError, listing
from gaeor_mm.utils.files import CONFIGS, PathLike


def find_config(name: PathLike) -> Path:
    """A file, or a shipped config by its name, such as ``gaeor_swint_custom``."""
    given = Path(name).expanduser()
    stem = str(name).removeprefix("configs/").removesuffix(".py")
    for path in (given, CONFIGS / f"{stem}.py"):
        if path.is_file():
            return path
    shipped = sorted(path.stem for path in CONFIGS.glob("*.py"))
    raise InputError(f"{name}: no such config; the shipped ones are {listing(shipped, 99)}")


def _point_at(dataset: dict[str, Any], data: Path, split: str) -> None:
    """A benchmark's class stays if it finds its own folder there; anything else is an ImageSet."""
    kind = DATASETS.get(dataset["type"])
    if isinstance(kind, type) and issubclass(kind, UFG):
        root = SoyAgeing.stage_root(str(data), dataset["stage"]) if "stage" in dataset else data
        if kind.locate(Path(root or data)):
            dataset["data_root"] = str(data)
            return
    kept = {key: value for key, value in dataset.items() if key in ("pipeline", "indices")}
    split = dataset.get("split", split)
    dataset.clear()
    dataset.update({"type": "ImageSet", "data_root": str(data), "split": split, **kept})


def load_config(
    config: PathLike | Config,
    data: PathLike | None = None,
    options: Mapping[str, object] | None = None,
) -> Config:
    """A config in plain values, with ``--data`` and ``--cfg-options`` applied."""
    if not isinstance(config, Config):
        path = find_config(config)
        try:
            config = Config.fromfile(path, format_python_code=False)
        except (OSError, SyntaxError, KeyError, NameError, TypeError, ConfigParsingError) as error:
            raise InputError(f"{path}: is not a valid config: {error}") from error
    cfg = plain_config(config)
    cfg.merge_from_dict(copy.deepcopy(dict(options or {})))  # It would take `_delete_` out of them.
    for split, loader in loaders_of(cfg).items():
        for dataset in plain_configs(loader.dataset):
            if data is not None:
                _point_at(dataset, Path(data).expanduser(), split)
            if cfg.get("data_choices"):
                dataset["choices"] = cfg.data_choices
    return cfg
