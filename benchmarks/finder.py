"""The finder's figures: on generated hard sheets, and on the real sets that are at hand."""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from benchmarks.hard_sheets import HardSheet, Mask, hard_sheet
from benchmarks.tables import print_table
from gaeor_mm.leaves.cutting import specimens_of
from gaeor_mm.leaves.finding import Findings, Picture, find_leaves
from gaeor_mm.leaves.shapes import Patch, overlapping
from gaeor_mm.utils.memory import reuse_freed_memory

_SAME = 0.5  # the least intersection over union of a found specimen with its true mask
_SINGLES = ("grapevine", "leaves40", "coca", "soylocal66", "soyglobal83", "rice5")


class Score(NamedTuple):
    specimens: int
    found: int
    invented: int
    overlap: float  # the sum of the found ones' intersections over unions
    seconds: float  # of CPU, to find them
    megapixels: float


def _timed(image: Image.Image) -> tuple[Findings, float]:
    began = time.process_time()
    found = find_leaves(Picture(image, image.size))
    return found, time.process_time() - began


def _as_cut(sheet: HardSheet, found: Findings) -> list[Patch]:
    """Return each leaf's final outline, which is refined in the full picture."""
    picture = Picture(sheet.image, sheet.image.size)
    outlines = []
    for _, mask, (left, top), step in specimens_of(picture, found):
        size = [max(1, round(side * step)) for side in mask.shape[::-1]]
        share = cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        outlines.append(Patch(round(left), round(top), (share > 127).view(np.uint8)))
    return outlines


def score(sheet: HardSheet) -> Score:
    """Return how many of a sheet's specimens are found, each at most once, and what else is."""
    found, seconds = _timed(sheet.image)
    truths = [Patch(left, top, mask.view(np.uint8)) for left, top, mask in sheet.masks]
    leaves = _as_cut(sheet, found)
    overlaps = []
    for truth, near in zip(truths, overlapping(truths, leaves)):
        shared = [(truth.overlap(leaf), truth.area + leaf.area) for leaf in near]
        overlaps.append(max((both / (total - both) for both, total in shared), default=0))
    hits = [overlap for overlap in overlaps if overlap > _SAME]
    megapixels = sheet.image.width * sheet.image.height / 1e6
    return Score(len(truths), len(hits), len(leaves) - len(hits), sum(hits), seconds, megapixels)


def _row(name: str, scores: list[Score]) -> list[str]:
    specimens, found, invented, overlap, seconds, megapixels = np.sum(scores, axis=0)
    right = sum(own.found == own.specimens and not own.invented for own in scores)
    shares = [f"{count / specimens:.2%}" for count in (found, invented)]
    ends = [f"{overlap / max(1, found):.2f}", f"{1000 * seconds / megapixels:.0f}"]
    return [name, f"{right} of {len(scores)}", f"{specimens:,.0f}", *shares, *ends]


def print_scores(sheets: Iterable[HardSheet], title: str) -> None:
    by_tag = defaultdict(list)
    scores = []
    for sheet in sheets:
        scores.append(score(sheet))
        for tag in sheet.tags:
            by_tag[tag].append(scores[-1])
    header = [title, "All right", "Specimens", "Found", "Invented", "IoU", "ms a megapixel"]
    print_table([header, _row("All", scores), *(_row(*item) for item in sorted(by_tag.items()))])
    print()


def rice_lots(folder: Path, lots: int) -> Iterator[HardSheet]:
    """Yield real grains tiled 20 to a sheet: of each variety alone, and of all mixed."""
    rng = np.random.default_rng(0)
    groups = {own.name: sorted(own.glob("*.jpg")) for own in folder.iterdir() if own.is_dir()}
    groups["mixed"] = sorted(folder.glob("*/*.jpg"))
    for name in sorted(groups) * lots:
        image = Image.new("RGB", (1250, 1000))
        masks = []
        for place, number in enumerate(rng.choice(len(groups[name]), 20, replace=False)):
            grain = Image.open(groups[name][number])
            corner = (250 * (place % 5), 250 * (place // 5))
            image.paste(grain, corner)
            masks.append(Mask(*corner, np.asarray(grain.convert("L")) > 100))
        yield HardSheet(image, masks, [name])


def _counts(name: str, listed: dict[Path, int]) -> list[str]:
    """Return how many images have as many leaves as are listed, more or fewer."""
    signs = []
    for path, count in listed.items():
        found, _ = _timed(Image.open(path).convert("RGB"))
        signs.append(np.sign(len(found.leaves) - count))
    return [name, *(str(signs.count(sign)) for sign in (0, 1, -1))]


def print_counts(data: Path) -> None:
    rows = [["Real pictures", "As listed", "More", "Fewer"]]
    for name, column in {
        "vineyard/photos.csv": "listed_leaves",
        "sheets/counts.csv": "leaves",
    }.items():
        table = data / name
        with table.open(encoding="utf-8") as file:
            listed = {table.parent / row["image"]: int(row[column]) for row in csv.DictReader(file)}
        rows.append(_counts(table.parent.name, listed))
    for name in _SINGLES:
        paths = [path for path in (data / name).rglob("*") if path.suffix in (".jpg", ".png")]
        rows.append(_counts(name, dict.fromkeys(paths, 1)))
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=10_000, help="the first sheet's seed")
    parser.add_argument("--sheets", type=int, default=300, help="how many to generate")
    parser.add_argument("--data", type=Path, help="the folder of the real sets")
    args = parser.parse_args()
    reuse_freed_memory()
    cv2.setNumThreads(1)

    seeds = range(args.first, args.first + args.sheets)
    print_scores(map(hard_sheet, seeds), "Generated sheets")
    if args.data:
        print_scores(rice_lots(args.data / "rice5", lots=5), "Lots of real grains")
        print_counts(args.data)


if __name__ == "__main__":
    main()
