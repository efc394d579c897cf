"""Whether copies of a picture are found, and other leaves in a like frame are told from them."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.tables import print_table
from gaeor_mm.scans.fingerprints import WHOLE, Index, from_whole_prints, same_picture
from gaeor_mm.scans.paths import images_under
from gaeor_mm.scans.surveys import Survey, read_surveys
from gaeor_mm.utils.receipts import content_hash

SETS = ("coca", "rice5", "vineyard", "sheets", "leaves40", "soylocal66", "cub20")


def beside_a_ruler(ink: Image.Image, length: int) -> Image.Image:
    """Return an A4 scan at 150 dpi of a black bar, and a green leaf where ``ink`` is white."""
    scan = Image.new("RGB", (1240, 1754), (250, 250, 250))
    scan.paste((25, 25, 25), (60, 100, 240, 1650))
    leaf = ImageOps.contain(ink.crop(ink.getbbox()), (length, length))
    scan.paste((60, 110, 45), (700 - leaf.width // 2, 800 - leaf.height // 2), leaf)
    return scan


def framed(paths: Sequence[Path], length: int, folder: Path) -> list[Path]:
    """Write each silhouette beside a ruler, at this length in pixels."""
    scans = [folder / f"{length}-{number}.jpg" for number in range(len(paths))]
    for path, scan in zip(paths, scans):
        grey = np.asarray(Image.open(path).convert("L"), int)
        ink = Image.fromarray(np.abs(grey - grey[0, 0]) > 80).convert("L")
        beside_a_ruler(ink, length).save(scan, quality=90)
    return scans


def save_a_copy(path: Path, out: Path, rng: np.random.Generator) -> Path:
    """Turn or mirror a picture, resize it by 0.4 to 1.3, and save it at a quality of 50 to 95."""
    image = Image.open(path).convert("RGB")
    if (turn := int(rng.integers(8))) < 7:
        image = image.transpose(Image.Transpose(turn))
    zoom = max(rng.uniform(0.4, 1.3), 130 / min(image.size))
    way = Image.Resampling(int(rng.choice([1, 2, 3])))
    image = image.resize((round(zoom * image.width), round(zoom * image.height)), way)
    image.save(out, quality=int(rng.integers(50, 96)))
    return out


def fingerprints(paths: Sequence[Path]) -> np.ndarray:
    surveys = read_surveys([str(path) for path in paths])
    return np.array([survey.fingerprint for survey in surveys if isinstance(survey, Survey)])


def judged(paths: Sequence[Path], copies: int, folder: Path, seed: int) -> list[int]:
    """Return the counts of pictures, false copies, copies, and those found, without and with."""
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(copies * len(paths))[:copies] % len(paths)
    made = [save_a_copy(paths[n], folder / f"copy-{k}.jpg", rng) for k, n in enumerate(chosen)]
    both = fingerprints([*paths, *made])
    false, found = [], []
    for rows in (from_whole_prints(both[:, WHOLE]), both):
        originals = rows[: len(paths)]
        false.append(len(paths) - len(set(same_picture(originals))))
        places = Index(originals).copies(rows[len(paths) :])
        found.append(sum(int(own) in near for own, near in zip(chosen, places)))
    return [len(paths), *false, len(made), *found]


def distinct_images(folder: Path, most: int) -> list[Path]:
    paths = images_under(folder)[0]
    return list({content_hash(path): path for path in paths}.values())[:most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--most", type=int, default=299, help="pictures of each set")
    parser.add_argument("--copies", type=int, default=100, help="to make of each set")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    header = ["Set", "Pictures", "False copies by the whole", "By the leaves too"]
    rows: list[Sequence[object]] = [[*header, "Copies", "Found by the whole", "By the leaves too"]]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sets = {name: distinct_images(args.data / name, args.most) for name in SETS}
        sets["coca beside a ruler"] = framed(sets["coca"], 350, folder)
        sets["rice5 beside a ruler"] = framed(sets["rice5"][::2], 60, folder)
        for name, paths in sets.items():
            rows.append([name, *judged(paths, args.copies, folder, args.seed)])
    print_table(rows)


if __name__ == "__main__":
    main()
