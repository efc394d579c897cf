"""The layouts in which TransFG's benchmarks are published."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog, Sample, clean_name
from gaeor_mm.scans.text import read_lines, read_text

CARS_TEST = "cars_test_annos_withlabels.mat"


def _catalog(root: Path, rows: Iterable[tuple[str, int, str]], names: dict[int, str]) -> Catalog:
    """Return a catalog of (path, class id, split) rows, its classes in the order of their ids."""
    rows = list(rows)
    used = {label: clean_name(names[label]) for label in sorted({row[1] for row in rows})}
    counts = Counter(used.values())
    used = {
        label: name if counts[name] == 1 else f"{name} ({label})" for label, name in used.items()
    }
    samples = [Sample(f"{root}/{path}", used[label], split) for path, label, split in rows]
    return Catalog(root, samples, list(used.values()), [], "a benchmark's published layout")


def _pairs(path: Path) -> dict[str, str]:
    pairs = {}
    for number, line in read_lines(path, []):
        if len(cells := line.split(maxsplit=1)) < 2:
            raise InputError(f"{path}, line {number}: expected 'ID VALUE', not {line[:80]!r}")
        pairs[cells[0]] = cells[1]
    return pairs


def read_birds(root: Path) -> Catalog:
    """Read CUB-200-2011 and NABirds: three lists joined on an image's id."""
    labels = _pairs(root / "image_class_labels.txt")
    splits = _pairs(root / "train_test_split.txt")
    # CUB numbers its names ("001.Black_footed_Albatross"); mmpretrain's CUB does not.
    names = {int(i): re.sub(r"^\d+\.", "", n) for i, n in _pairs(root / "classes.txt").items()}
    rows = (
        (f"images/{path}", int(labels[image]), {"1": "train", "0": "test"}[splits[image]])
        for image, path in _pairs(root / "images.txt").items()
    )
    return _catalog(root, rows, names)


def read_dogs(root: Path) -> Catalog:
    """Read Stanford Dogs: ``Images/``, and two MATLAB lists beside it or in ``lists/``."""
    from scipy.io import loadmat

    folder = root if (root / "train_list.mat").is_file() else root / "lists"
    rows, names = [], {}
    for split in ("train", "test"):
        table = loadmat(str(folder / f"{split}_list.mat"), squeeze_me=True)
        for path, label in zip(table["file_list"], table["labels"], strict=True):
            rows.append((f"Images/{path}", int(label), split))
            names[int(label)] = path.split("/")[0].partition("-")[2]
    return _catalog(root, rows, names)


def read_cars(root: Path) -> Catalog:
    """Read Stanford Cars from one list, or from two with the test one in ``devkit/`` or above."""
    from mmpretrain.datasets import StanfordCars
    from scipy.io import loadmat

    def listed(path: Path) -> Any:
        return loadmat(str(path), squeeze_me=True)["annotations"].ravel()

    if (root / "cars_annos.mat").is_file():
        rows = [
            (car["relative_im_path"], int(car["class"]), "test" if car["test"] else "train")
            for car in listed(root / "cars_annos.mat")
        ]
    else:
        folder = root if (root / CARS_TEST).is_file() else root / "devkit"
        lists = {"train": root / "devkit/cars_train_annos.mat", "test": folder / CARS_TEST}
        rows = [
            (f"cars_{split}/{car['fname']}", int(car["class"]), split)
            for split, path in lists.items()
            for car in listed(path)
        ]
    return _catalog(root, rows, dict(enumerate(StanfordCars.METAINFO["classes"], start=1)))


def read_inat(root: Path) -> Catalog:
    """Read iNat2017. Its test labels are private, so published scores are on ``val2017.json``."""
    rows = []
    names: dict[int, str] = {}
    for split, name in (("train", "train2017.json"), ("test", "val2017.json")):
        coco = json.loads(read_text(root / name, []))
        labels = {item["image_id"]: item["category_id"] for item in coco["annotations"]}
        rows += [(image["file_name"], labels[image["id"]], split) for image in coco["images"]]
        names |= {category["id"]: category["name"] for category in coco["categories"]}
    return _catalog(root, rows, names)


# A file that marks each layout.
LAYOUTS = {
    "image_class_labels.txt": read_birds,
    "train_list.mat": read_dogs,
    "lists/train_list.mat": read_dogs,
    "devkit/cars_train_annos.mat": read_cars,
    "cars_annos.mat": read_cars,
    "train2017.json": read_inat,
}
