"""The plain data sets inside wrappers such as ``ConcatDataset`` and ``RepeatDataset``."""

from collections.abc import Callable, Iterator
from typing import Any

from mmengine.dataset import BaseDataset


def plain_configs(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the config of each plain data set."""
    inner = [config["dataset"]] if "dataset" in config else config.get("datasets", [])
    if not inner:
        yield config
    for part in inner:
        yield from plain_configs(part)


def map_plain(
    config: dict[str, Any], change: Callable[[dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Return a config with the same wrappers around what ``change`` makes of each plain one."""
    if "dataset" in config:
        return {**config, "dataset": map_plain(config["dataset"], change)}
    if config.get("datasets"):
        return {**config, "datasets": [map_plain(part, change) for part in config["datasets"]]}
    return change(config)


def first_plain(dataset: BaseDataset) -> BaseDataset:
    """Return the first plain data set inside a built one."""
    while hasattr(dataset, "dataset") or hasattr(dataset, "datasets"):
        dataset = dataset.dataset if hasattr(dataset, "dataset") else dataset.datasets[0]
    return dataset
