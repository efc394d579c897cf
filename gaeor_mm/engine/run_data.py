"""A run's data: one class list for all loaders, checked before the first step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine import Config, dist
from mmpretrain.registry import DATASETS

from gaeor_mm import compat
from gaeor_mm.data.catalog import SPLITS, Catalog, Sample
from gaeor_mm.data.checks import (
    Findings,
    examine,
    read_digests,
    require_known_classes,
    require_trainable,
)
from gaeor_mm.data.held_out import for_scoring, leave_out_seen
from gaeor_mm.datasets import ImageSet
from gaeor_mm.datasets.sampling import SeededDataset
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.errors import InputError


def _class_names(dataset: Any, cfg: Config) -> tuple[str, ...]:
    names = dataset.metainfo.get("classes") or range(cfg.model.head.num_classes)
    return tuple(map(str, names))


def _samples(dataset: Any, names: Sequence[str], split: str) -> list[Sample]:
    """What any MMPretrain data set holds, by class name."""
    groups = (
        {s.path: s.group for s in dataset.catalog.samples} if hasattr(dataset, "catalog") else {}
    )
    samples = []
    for item in map(dataset.get_data_info, range(len(dataset))):
        path, label = item["img_path"], int(item["gt_label"])
        if not 0 <= label < len(names):
            raise InputError(f"{path}: its label {label} is not in 0 to {len(names) - 1}")
        samples.append(Sample(path, names[label], split, groups.get(path, "")))
    return samples


class RunData:
    """The data sets of a config's loaders.

    Args:
        classes: Those of the model under test. Otherwise they are the data's.
    """

    def __init__(self, cfg: Config, classes: tuple[str, ...] | None = None) -> None:
        self.loaders = {s: cfg[f"{s}_dataloader"] for s in SPLITS if cfg.get(f"{s}_dataloader")}
        self.datasets = {s: DATASETS.build(loader.dataset) for s, loader in self.loaders.items()}
        self.names = {split: _class_names(data, cfg) for split, data in self.datasets.items()}
        self.samples = {s: _samples(data, self.names[s], s) for s, data in self.datasets.items()}
        first = next(iter(self.datasets))
        self.classes = classes or self.names[first]

        read = getattr(self.datasets[first], "catalog", None)
        read = read or Catalog(Path(getattr(self.datasets[first], "data_root", None) or "."), [])
        samples = dict(self.samples)
        if classes and read.seeded and len(samples["test"]) == len(read.split("test")):
            samples["test"] = for_scoring(read, classes).samples
        if [s.path for s in samples.get("val", [])] == [s.path for s in samples.get("test", [])]:
            samples.pop("val", None)
        self.catalog = replace(
            read, samples=[s for part in samples.values() for s in part], classes=self.classes
        )
        if "train" in self.loaders:
            require_trainable(self.catalog)
        elif not self.catalog.samples:
            raise InputError(f"{read.source}: has no test images")
        require_known_classes(self.catalog.samples, self.classes)

    def pipeline(self, split: str) -> list[dict[str, Any]]:
        dataset = self.loaders[split].dataset
        while "pipeline" not in dataset:  # a wrapper, such as RepeatDataset
            dataset = dataset.get("dataset") or dataset.datasets[0]
        return dataset.pipeline

    def check(self, strict: bool, seen: frozenset[bytes]) -> Findings:
        """Decode every image, a share on each rank, and keep the ``seen`` out of the score."""
        paths = [sample.path for sample in self.catalog.samples]
        load = self.pipeline(next(iter(self.loaders)))[0]
        cached = load["type"] == "LoadScan" and load.get("cache", True)
        size = load.get("size") if cached else None
        findings = examine(self.catalog, across_ranks(lambda own: read_digests(own, size), paths))
        findings.require(strict)
        if "test" in self.loaders:
            self.samples["test"] = leave_out_seen(findings, seen, strict)
        return findings

    def _dataset(self, split: str) -> Any:
        dataset, samples = self.datasets[split], self.samples[split]
        if self.names[split] == self.classes and samples == _samples(dataset, self.classes, split):
            return dataset
        catalog = replace(self.catalog, samples=samples)
        return ImageSet(catalog=catalog, split=split, pipeline=self.pipeline(split))

    def loader(self, split: str, endless: bool = False) -> dict[str, Any]:
        """A loader's config for this rank. A training ``batch_size`` is the total of all ranks."""
        loader = dict(self.loaders[split])
        loader |= {"dataset": self._dataset(split), **compat.loader_options(loader)}
        if split == "train":
            total, ranks = loader["batch_size"], dist.get_world_size()
            if total % ranks:
                raise InputError(
                    f"train_dataloader.batch_size is the total, {total}, which does not divide "
                    f"among {ranks} processes"
                )
            loader["batch_size"] = total // ranks
            if loader["sampler"]["type"] == "WholeBatchSampler":
                loader["sampler"] = {**loader["sampler"], "total_batch": total, "endless": endless}
                loader["dataset"] = SeededDataset(loader["dataset"])
        return loader
