"""A run's data: one class list for all loaders, checked before the first step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config, dist
from mmpretrain.registry import DATASETS

from gaeor_mm.compat.runner import loader_options
from gaeor_mm.datasets import ImageSet
from gaeor_mm.datasets.nesting import first_plain, plain_configs
from gaeor_mm.datasets.sampling import SeededDataset
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.engine.settling import loaders_of
from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.checks import (
    Findings,
    examine,
    read_digests,
    require_known_classes,
    require_trainable,
)
from gaeor_mm.scans.held_out import for_scoring, leave_out_seen


@dataclass(frozen=True)
class RunData:
    classes: tuple[str, ...]
    datasets: dict[str, Any]  # by split, built; a split without images is left out
    samples: dict[str, list[Sample]]  # what each of them holds, in its order
    findings: Findings

    @property
    def has_own_val(self) -> bool:
        """Whether there is a val split, and none of it is in the test split."""
        val, test = ({s.path for s in self.samples.get(split, [])} for split in ("val", "test"))
        return bool(val) and not val & test


def first_pipeline(loader: dict[str, Any]) -> list[dict[str, Any]]:
    return next(plain_configs(loader["dataset"]))["pipeline"]


def _build(config: dict[str, Any]) -> Any:
    """Build a data set. Joined ones get one class list, or equal labels would be other classes."""
    parts = list(plain_configs(config))
    if len(parts) == 1:
        return DATASETS.build(config)
    built = [DATASETS.build(part) for part in parts]
    lists = [tuple(dataset.metainfo.get("classes") or ()) for dataset in built]
    classes = tuple(dict.fromkeys(name for names in lists for name in names))
    for part, dataset, names in zip(parts, built, lists):
        if isinstance(dataset, ImageSet):
            part["classes"] = classes
        elif names != classes:
            raise InputError(
                f"the joined {part['type']} sets differ in classes: make each an ImageSet"
            )
    return DATASETS.build(config)


def _class_names(dataset: Any, cfg: Config) -> tuple[str, ...]:
    names = dataset.metainfo.get("classes") or range(cfg.model.head.get("num_classes") or 0)
    if not names:
        raise InputError("the data set names no classes: set model.head.num_classes")
    return tuple(map(str, names))


def _samples(dataset: Any, names: Sequence[str], split: str) -> list[Sample]:
    """What any MMPretrain data set holds, by class name."""
    samples = []
    for item in map(dataset.get_data_info, range(len(dataset))):
        path, label = item["img_path"], int(item["gt_label"])
        if not 0 <= label < len(names):
            raise InputError(f"{path}: its label {label} is not in 0 to {len(names) - 1}")
        samples.append(Sample(path, names[label], split, item.get("group", "")))
    return samples


def _as_read(dataset: Any) -> Catalog:
    """Where a data set came from, with the reader's notes if it is one of ours."""
    plain = first_plain(dataset)
    if isinstance(plain, ImageSet):
        return plain.catalog
    return Catalog(Path(getattr(plain, "data_root", None) or "."), [])


def _check(catalog: Catalog, cfg: Config) -> Findings:
    """Decode every image, a share on each rank."""
    loader = next(iter(loaders_of(cfg).values()))
    load = first_pipeline(loader)[0]
    size = load.get("size") if load["type"] == "LoadScan" and load.get("cache", True) else None
    paths = [sample.path for sample in catalog.samples]
    readings = across_ranks(lambda own: read_digests(own, size), paths)
    # MMPretrain's folds are drawn without regard to classes, so one may take a whole class.
    findings = examine(catalog, readings, folded=loader.dataset.type == "KFoldDataset")
    findings.require(cfg.get("strict_data", True))
    return findings


def read_run_data(cfg: Config, known: tuple[str, ...] | None, seen: frozenset[bytes]) -> RunData:
    """The data sets of a config's loaders.

    Args:
        known: The classes of the model under test. Otherwise they are the data's.
        seen: The pictures that the starting weights were trained on, which no score counts.
    """
    loaders = loaders_of(cfg)
    datasets = {split: _build(loader.dataset) for split, loader in loaders.items()}
    names = {split: _class_names(dataset, cfg) for split, dataset in datasets.items()}
    listed = {split: _samples(dataset, names[split], split) for split, dataset in datasets.items()}
    first = next(iter(datasets))
    classes, read = known or names[first], _as_read(datasets[first])

    samples = dict(listed)
    if known and read.seeded and len(samples.get("test", [])) == len(read.split("test")):
        samples["test"] = for_scoring(read, classes).samples
    tested = {sample.path for sample in samples.get("test", [])}
    distinct = (s for part in samples.values() for s in part)
    distinct = (s for s in distinct if not (s.split == "val" and s.path in tested))
    catalog = replace(read, samples=list(dict.fromkeys(distinct)), classes=classes)
    if "train" in loaders:
        require_trainable(catalog)
    elif not catalog.samples:
        raise InputError(f"{read.source}: has no test images")
    require_known_classes(catalog.samples, classes)

    findings = _check(catalog, cfg)
    if "test" in loaders:
        fresh = set(leave_out_seen(findings, seen, cfg.get("strict_data", True)))
        samples["test"] = [sample for sample in samples["test"] if sample in fresh]
    for split, part in samples.items():
        if not part:
            del datasets[split]
        elif names[split] != classes or part != listed[split]:
            pipeline, own = first_pipeline(loaders[split]), replace(catalog, samples=part)
            datasets[split] = ImageSet(catalog=own, split=split, pipeline=pipeline)
    return RunData(classes, datasets, {split: samples[split] for split in datasets}, findings)


def loader_for_rank(cfg: Config, split: str, dataset: Any, device: str) -> dict[str, Any]:
    """A loader's config for this rank. A training ``batch_size`` is the total of all ranks."""
    loader = dict(cfg[f"{split}_dataloader"])
    loader |= {"dataset": dataset, **loader_options(loader, device)}
    if split != "train":
        return loader
    total, ranks = loader["batch_size"], dist.get_world_size()
    if total % ranks:
        raise InputError(
            f"train_dataloader.batch_size is the total, {total}, which does not divide among "
            f"{ranks} processes"
        )
    loader["batch_size"] = total // ranks
    if "max_iters" in cfg.train_cfg:  # ``batches_from`` starts workers of its own, once.
        loader["persistent_workers"] = False
    if loader["sampler"]["type"] == "WholeBatchSampler":
        loader["sampler"] = {**loader["sampler"], "total_batch": total}
        loader["dataset"] = SeededDataset(dataset)
    return loader
