"""Any data that ``gaeor_mm.scans`` can read, as an MMPretrain data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS

from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import SPLITS, Catalog, Choices
from gaeor_mm.scans.checks import require_known_classes
from gaeor_mm.scans.generated import generate_leaves
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.utils.files import cache_dir


@DATASETS.register_module()
class ImageSet(BaseDataset):
    """One split of class folders, a table or a benchmark's layout.

    Args:
        data_root: The folder or table.
        split: ``"train"``, ``"val"`` or ``"test"``.
        classes: The names in the order of a model's outputs. By default, the data's own list,
            which is the same for every split.
        catalog: The data as already read, to save reading it again.
        choices: ``label_column``, ``group_column`` or ``class_level``, where the data leaves doubt.
        **kwargs: As for ``BaseDataset``.
    """

    def __init__(
        self,
        data_root: str | None = None,
        split: str = "train",
        classes: Sequence[str] | None = None,
        catalog: Catalog | None = None,
        choices: Choices | None = None,
        **kwargs: Any,
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"split must be one of {SPLITS}, not {split!r}")
        catalog = catalog or with_split(self.read(data_root, choices or {}))
        self.catalog = catalog
        self.samples = catalog.split(catalog.scored_split if split == "test" else split)
        classes = tuple(classes or catalog.classes)
        require_known_classes(self.samples, classes)
        # A missing split is for the caller to judge, and BaseDataset cannot serialise nothing.
        kwargs.setdefault("serialize_data", bool(self.samples))
        kwargs.setdefault("test_mode", split != "train")
        super().__init__(ann_file="", data_root=str(catalog.source), classes=classes, **kwargs)

    @classmethod
    def locate(cls, root: Path) -> Path | None:
        """Where this class finds its data, given ``data_root``; ``None`` if it doesn't."""
        return root

    @classmethod
    def read(cls, data_root: str | None, choices: Choices) -> Catalog:
        if data_root is None:
            raise InputError("this config has no data of its own: give --data DIR")
        source = cls.locate(Path(data_root).expanduser())
        if source is None:
            raise InputError(f"{data_root}: does not hold {cls.__name__}; give --data DIR")
        return read_catalog(source, choices)

    def load_data_list(self) -> list[dict[str, Any]]:
        index = self.class_to_idx
        return [
            {"img_path": path, "gt_label": index[label], "group": group, "leaf": leaf}
            for path, label, _, group, leaf in self.samples
        ]


@DATASETS.register_module()
class GeneratedLeaves(ImageSet):
    """The demo's leaves, generated in ``data_root`` or the cache folder on first use."""

    @classmethod
    def read(cls, data_root: str | None, choices: Choices) -> Catalog:
        return read_catalog(generate_leaves(Path(data_root or cache_dir() / "generated-leaves-1")))
