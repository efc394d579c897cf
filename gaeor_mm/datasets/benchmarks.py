"""The papers' data sets: where each is found, and how large it should be."""

from pathlib import Path
from typing import Any, ClassVar

from mmpretrain.registry import DATASETS

from gaeor_mm.datasets.image_set import ImageSet
from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.layouts.fgvc import LAYOUTS
from gaeor_mm.scans.layouts.ufg import find_ufg

STAGES = ("R1", "R3", "R4", "R5", "R6")


class Benchmark(ImageSet):
    published: ClassVar[tuple[int, int, int]]  # classes, training images, test images

    @classmethod
    def locate(cls, root: Path) -> Path | None:
        return root if any((root / marker).is_file() for marker in LAYOUTS) else None

    @classmethod
    def read(cls, data_root: str | None, choices: Choices) -> Catalog:
        catalog = super().read(data_root, choices)
        found = len(catalog.classes), len(catalog.split("train")), len(catalog.split("test"))
        if found != cls.published:
            catalog.notes.append(
                f"the data has {found} classes, training and test images, where "
                f"{cls.__name__} has {cls.published}: scores will not compare with published ones"
            )
        return catalog


class UFG(Benchmark):
    """A set of Yu et al., ICCV 2021. ``data_root`` is its folder, or one that holds it."""

    folders: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def locate(cls, root: Path) -> Path | None:
        return find_ufg(root, cls.folders)


@DATASETS.register_module()
class Cotton80(UFG):
    published = (80, 240, 240)
    folders = ("Cotton80/COTTON", "Cotton80", "COTTON")


@DATASETS.register_module()
class SoyLocal(UFG):
    published = (200, 600, 600)
    folders = ("SoyLocal/soybean200", "SoyLocal", "soybean200", "soyloc")


@DATASETS.register_module()
class SoyGene(UFG):
    published = (1110, 12763, 11143)
    folders = ("SoyGene/soybeangene", "SoyGene", "soybeangene", "soybean_gene")


@DATASETS.register_module()
class SoyGlobal(UFG):
    published = (1938, 5814, 5814)
    folders = ("SoyGlobal/soybean2000", "SoyGlobal", "soybean2000")


@DATASETS.register_module()
class SoyAgeing(UFG):
    """One growth ``stage`` of SoyAgeing: R1, R3, R4, R5 or R6."""

    published = (198, 990, 990)

    def __init__(self, data_root: str | None = None, stage: str = "R1", **kwargs: Any) -> None:
        super().__init__(self.stage_root(data_root, stage), **kwargs)

    @staticmethod
    def stage_root(data_root: str | None, stage: str) -> str | None:
        """The stage's own folder, if it is under ``data_root``."""
        if stage not in STAGES:
            raise InputError(f"SoyAgeing's stages are {STAGES}, not {stage!r}")
        if data_root is None:
            return None
        names = (f"SoyAgeing-{stage}/{stage}", f"SoyAgeing-{stage}", stage)
        root = Path(data_root).expanduser()
        found = find_ufg(root, [*(f"SoyAgeing/{name}" for name in names), *names]) or root
        if found.name in STAGES and found.name != stage:
            raise InputError(f"{data_root}: is SoyAgeing's stage {found.name}, not {stage}")
        return str(found)


@DATASETS.register_module()
class StanfordDogs(Benchmark):
    published = (120, 12000, 8580)


@DATASETS.register_module()
class NABirds(Benchmark):
    published = (555, 23929, 24633)


@DATASETS.register_module()
class INat2017(Benchmark):
    published = (5089, 579184, 95986)
