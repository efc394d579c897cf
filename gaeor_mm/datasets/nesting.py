"""The plain data sets inside wrappers such as ``ConcatDataset`` and ``RepeatDataset``."""

from collections.abc import Iterator
from typing import Any

from mmengine.dataset import BaseDataset


def plain_configs(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The configs themselves, so a change to one changes the whole."""
    inner = [config["dataset"]] if "dataset" in config else config.get("datasets", [])
    if not inner:
        yield config
    for part in inner:
        yield from plain_configs(part)


def first_plain(dataset: BaseDataset) -> BaseDataset:
    """Of a built data set."""
    while hasattr(dataset, "dataset") or hasattr(dataset, "datasets"):
        dataset = dataset.dataset if hasattr(dataset, "dataset") else dataset.datasets[0]
    return dataset
