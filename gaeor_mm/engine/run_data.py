"""A run's data: one class list for all loaders, checked before the first step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmengine import Config, dist
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS

from gaeor_mm.compat.runner import loader_options
from gaeor_mm.datasets import ImageSet
from gaeor_mm.datasets.nesting import first_plain, map_plain, plain_configs
from gaeor_mm.datasets.sampling import SeededDataset
from gaeor_mm.engine.config import loaders_of
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.checks import (
    Findings,
    examine,
    require_known_classes,
    require_trainable,
    torn_groups,
)
from gaeor_mm.scans.learned import Learned, leave_out_seen
from gaeor_mm.scans.oddities import NO_LEAF
from gaeor_mm.scans.preprocess import NoLeafError, Preprocess
from gaeor_mm.scans.surveys import read_surveys
from gaeor_mm.utils.threads import in_threads, progress
from gaeor_mm.weights.card import ConfigDict


@dataclass(frozen=True)
class RunData:
    classes: tuple[str, ...]
    datasets: dict[str, BaseDataset]  # by split, built; a split without images is left out
    samples: dict[str, list[Sample]]  # the images of each, in its order
    findings: Findings
    notes: list[str]
    leaves: dict[str, int] | None = None  # in each image, if the data sets have an item for each

    @property
    def has_own_val(self) -> bool:
        """Whether there is a val split, and none of it is in the test split."""
        val, test = ({s.path for s in self.samples.get(split, [])} for split in ("val", "test"))
        return bool(val) and not val & test


def first_pipeline(loader: ConfigDict) -> list[ConfigDict]:
    return next(plain_configs(loader["dataset"]))["pipeline"]


def _build(config: ConfigDict) -> BaseDataset:
    """Build a data set. Joined ones get one class list, or equal labels would be other classes."""
    parts = list(plain_configs(config))
    if len(parts) == 1:
        return DATASETS.build(config)
    built = [DATASETS.build(part) for part in parts]
    lists = [tuple(dataset.metainfo.get("classes") or ()) for dataset in built]
    classes = tuple(dict.fromkeys(name for names in lists for name in names))
    for part, dataset, names in zip(parts, built, lists):
        if names != classes and not isinstance(dataset, ImageSet):
            raise InputError(f"joined {part['type']}s differ in classes: make each an ImageSet")
    ours = [part for part, dataset in zip(parts, built) if isinstance(dataset, ImageSet)]
    joined = map_plain(config, lambda part: {**part, "classes": classes} if part in ours else part)
    return DATASETS.build(joined)


def _rebuild(loader: ConfigDict, catalog: Catalog, split: str, samples: list[Sample]) -> ImageSet:
    """A loader's data set over other samples."""
    pipeline = first_pipeline(loader)
    if any(part["pipeline"] != pipeline for part in plain_configs(loader["dataset"])):
        raise InputError(f"the joined {split} sets need one pipeline here, or find_leaves=False")
    return ImageSet(catalog=replace(catalog, samples=samples), split=split, pipeline=pipeline)


def _class_names(dataset: BaseDataset, cfg: Config) -> tuple[str, ...]:
    names = dataset.metainfo.get("classes") or range(cfg.model.head.get("num_classes") or 0)
    if not names:
        raise InputError("the data set names no classes: set model.head.num_classes")
    return tuple(map(str, names))


def _samples(dataset: BaseDataset, names: Sequence[str], split: str) -> list[Sample]:
    """What any MMPretrain data set holds, by class name."""
    samples = []
    for item in map(dataset.get_data_info, range(len(dataset))):
        path, label = item["img_path"], int(item["gt_label"])
        if not 0 <= label < len(names):
            raise InputError(f"{path}: its label {label} is not in 0 to {len(names) - 1}")
        samples.append(Sample(path, names[label], split, item.get("group", "")))
    return samples


def _as_read(dataset: BaseDataset) -> Catalog:
    """Where a data set came from, with the reader's notes if it is one of ours."""
    plain = first_plain(dataset)
    if isinstance(plain, ImageSet):
        return plain.catalog
    root = Path(getattr(plain, "data_root", None) or ".")
    return Catalog(root, [], read_as=f"the data through {type(plain).__name__}")


def read_run_data(cfg: Config, known: tuple[str, ...] | None, seen: Learned) -> RunData:
    """The data sets of a config's loaders. Every image is decoded, a share on each rank.

    Args:
        known: The classes of the model under test. Otherwise they are the data's.
        seen: The pictures that the starting weights were trained on, which no score counts.
    """
    loaders, strict = loaders_of(cfg), cfg.get("strict_data", True)
    datasets = {split: _build(loader.dataset) for split, loader in loaders.items()}
    names = {split: _class_names(dataset, cfg) for split, dataset in datasets.items()}
    listed = {split: _samples(dataset, names[split], split) for split, dataset in datasets.items()}
    first = next(iter(datasets))
    classes, read = known or names[first], _as_read(datasets[first])

    samples = dict(listed)
    if known and read.seeded and len(samples.get("test", [])) == len(read.split("test")):
        # A split of our own making is no reason to pass over any image that the model hasn't seen.
        samples["test"] = [sample._replace(split="test") for sample in read.samples]
    tested = {sample.path for sample in samples.get("test", [])}
    distinct = (s for part in samples.values() for s in part)
    distinct = (s for s in distinct if not (s.split == "val" and s.path in tested))
    catalog = replace(read, samples=list(dict.fromkeys(distinct)), classes=classes)
    if "train" in loaders:
        require_trainable(catalog)
    require_known_classes(catalog.samples, classes)

    paths = [sample.path for sample in catalog.samples]
    readings = across_ranks(lambda own: read_surveys(own, among=paths), paths)
    # MMPretrain's folds are drawn without regard to classes, so one may take a whole class.
    findings = examine(catalog, readings, folded=loaders[first].dataset.type == "KFoldDataset")
    findings.require(strict)
    notes = list(dict.fromkeys(findings.problems + findings.notes + torn_groups(read)))
    if "test" in loaders:
        published = not strict and not read.seeded
        samples["test"], left_out = leave_out_seen(
            catalog, samples["test"], seen.__contains__, not published
        )
        notes += left_out
    if not any(samples.values()):
        cause = (
            "the model trained on every image that could score it"
            if tested
            else "has no test images"
        )
        raise InputError(f"{read.source}: {cause}")

    for split, part in samples.items():
        if not part:
            del datasets[split]
        elif names[split] != classes or part != listed[split]:
            datasets[split] = _rebuild(loaders[split], catalog, split, part)
    return RunData(classes, datasets, {s: samples[s] for s in datasets}, findings, notes)


def _count_leaves(preprocess: Preprocess, paths: Sequence[str], cache: bool) -> list[int]:
    def count(path: str) -> int:
        try:
            return len(preprocess.load(path, cache))
        except NoLeafError:
            return 0

    return list(progress(in_threads(count, paths), "Finding leaves", len(paths)))


def by_leaf(cfg: Config, data: RunData) -> RunData:
    """The data with an item for each leaf, once the config's pipelines cut leaves out."""
    loaders, catalog = loaders_of(cfg), data.findings.catalog
    load = first_pipeline(next(iter(loaders.values())))[0]
    preprocess, paths = Preprocess.from_pipeline([load]), list(data.findings.fingerprints)
    found = across_ranks(lambda own: _count_leaves(preprocess, own, load.get("cache", True)), paths)
    counts, datasets = dict(zip(paths, found)), {}
    for split, samples in data.samples.items():
        leaves = [s._replace(leaf=n + 1) for s in samples for n in range(counts[s.path])]
        if not leaves:
            raise InputError(f"{catalog.source}: no leaf was found in any {split} image")
        datasets[split] = _rebuild(loaders[split], catalog, split, leaves)
    empty = [catalog.short(s.path) for s in catalog.split("train") if not counts[s.path]]
    note = f"passed over training images with no leaf ({len(empty)}): {listing(empty)}"
    is_news = empty and not any(own.startswith(NO_LEAF) for own in data.notes)
    notes = [*data.notes, note] if is_news else data.notes
    return replace(data, datasets=datasets, leaves=counts, notes=notes)


def require_packed(cfg: Config, data: RunData) -> None:
    """Refuse a pipeline whose output a classifier cannot take, such as MMClassification 0.x's."""
    for split, dataset in data.datasets.items():
        plain = plain_configs(cfg[f"{split}_dataloader"].dataset)
        endings = {(own.get("pipeline") or [{}])[-1].get("type") for own in plain}
        if endings != {"PackInputs"} and not {"inputs", "data_samples"} <= set(dataset[0]):
            raise InputError(
                f"the {split} pipeline must end in dict(type='PackInputs'), which takes the place "
                "of ImageToTensor, ToTensor and Collect"
            )


def loader_for_rank(cfg: Config, split: str, dataset: BaseDataset, device: str) -> ConfigDict:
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
