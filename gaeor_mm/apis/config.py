"""Finding a config, and pointing it at data."""

import copy
from pathlib import Path
from typing import Any

from mmengine import Config

from gaeor_mm.data.catalog import SPLITS
from gaeor_mm.errors import InputError, listing
from gaeor_mm.files import CONFIGS, PathLike


def find_config(name: PathLike) -> Path:
    """A file, or a shipped config by its name, such as ``gaeor_swint_custom``."""
    given = Path(name).expanduser()
    stem = str(name).removeprefix("configs/").removesuffix(".py")
    for path in (given, CONFIGS / f"{stem}.py"):
        if path.is_file():
            return path
    shipped = sorted(path.stem for path in CONFIGS.glob("*.py"))
    raise InputError(f"{name}: no such config; the shipped ones are {listing(shipped, 99)}")


def _point_at(dataset: dict[str, Any], data: Path, split: str) -> dict[str, Any]:
    """A benchmark's class stays if it finds its own folder there; anything else is an ImageSet."""
    from mmpretrain.registry import DATASETS

    from gaeor_mm.datasets.benchmarks import UFG, SoyAgeing

    if "dataset" in dataset:  # a wrapper, such as RepeatDataset
        return {**dataset, "dataset": _point_at(dataset["dataset"], data, split)}
    kind = DATASETS.get(dataset["type"])
    if isinstance(kind, type) and issubclass(kind, UFG):
        root = SoyAgeing.stage_root(str(data), dataset["stage"]) if "stage" in dataset else data
        if kind.locate(Path(root or data)):
            return {**dataset, "data_root": str(data)}
    kept = {key: value for key, value in dataset.items() if key in ("pipeline", "indices")}
    return {"type": "ImageSet", "data_root": str(data), "split": split, **kept}


def load_config(
    config: PathLike | Config, data: PathLike | None = None, options: dict[str, Any] | None = None
) -> Config:
    """A config with ``--data`` and ``--cfg-options`` applied."""
    if isinstance(config, Config):
        cfg = copy.deepcopy(config)
    else:
        path = find_config(config)
        try:
            cfg = Config.fromfile(path, format_python_code=False)
        except (OSError, SyntaxError, KeyError, NameError, TypeError) as error:
            raise InputError(f"{path}: is not a valid config: {error}") from error
    cfg.merge_from_dict(options or {})
    for split in SPLITS:
        if data is not None and (loader := cfg.get(f"{split}_dataloader")):
            part = loader.dataset.get("split", split)
            loader.dataset = _point_at(loader.dataset, Path(data).expanduser(), part)
    return cfg
