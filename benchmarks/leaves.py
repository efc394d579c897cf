"""``gaeor fit`` on cut-out leaves beside whole images, and on another ground."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.leaf_sets import SETS, Fitted, add_options, features_of, in_test_split
from benchmarks.study import paired_interval
from benchmarks.tables import print_table
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.memory import reuse_freed_memory


def hits(features: Gallery) -> tuple[np.ndarray, list[str]]:
    """100 for each right image, with its class: on the test split, or else fold by fold."""
    if (tested := in_test_split(features)).any():
        test = features.select(tested)
        return Fitted(features.select(~tested)).hits(test), [s.label for s in test.samples]
    fold, right = features.folds.fold, np.zeros(len(features.samples))
    for held in (fold == number for number in range(fold.max() + 1)):
        right[held] = Fitted(features.select(~held)).hits(features.select(held))
    return right, [sample.label for sample in features.samples]


def compared(name: str, before: np.ndarray, after: np.ndarray, truths: list[str]) -> list[str]:
    low, high = paired_interval((after - before)[None], truths)
    gain = f"{(after - before).mean():+.1f} ({low:+.1f} to {high:+.1f})"
    return [name, f"{before.mean():.1f}", f"{after.mean():.1f}", gain]


def on_another_ground(path: str, rng: np.random.Generator) -> Image.Image:
    """A leaf on white, turned by any angle, at 60 to 110% of its size, on a wide blue sheet."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    leaf = ndimage.binary_erosion(pixels.min(axis=2) < 200).astype(np.uint8) * 255
    layer = Image.fromarray(np.dstack([pixels, leaf]))
    layer = layer.resize([round(side * rng.uniform(0.6, 1.1)) for side in layer.size[:1]] * 2)
    layer = layer.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    light = np.linspace(0.8, 1.1, 1300)[:, None] * (40, 90, 190) + rng.normal(0, 2, (800, 1300, 3))
    sheet = Image.fromarray(light.clip(0, 255).astype(np.uint8))
    sheet.paste(layer, (int(rng.integers(1300 - layer.width)), (800 - layer.height) // 2), layer)
    return sheet


def moved(data: Path) -> list[list[str]]:
    rows, rng = [], np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for sample in read_catalog(data).split("test"):
            path = Path(folder, sample.label, Path(sample.path).name)
            path.parent.mkdir(exist_ok=True)
            on_another_ground(sample.path, rng).save(path, "JPEG", quality=92)
        for leaves in (False, True):
            features, other = (
                features_of(data, leaves),
                features_of(Path(folder), leaves),
            )
            test = features.select(in_test_split(features))
            model = Fitted(features.select(~in_test_split(features)))
            order = sorted(range(len(test.samples)), key=lambda n: test.samples[n][1::-1])
            name, truths = (
                "Cut-out leaves" if leaves else "Whole images",
                [s.label for s in other.samples],
            )
            rows.append(compared(name, model.hits(test)[order], model.hits(other), truths))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    args = parser.parse_args()
    reuse_freed_memory()

    rows = [["Top-1", "Whole images", "Cut-out leaves", "Gain (paired 95% interval)"]]
    for name, place in SETS.items():
        (before, truths), (after, _) = (
            hits(features_of(args.data / place, leaves)) for leaves in (False, True)
        )
        rows.append(compared(name, before, after, truths))
    birds, _ = hits(features_of(args.data / "cub20", False))
    print_table([*rows, ["cub20", f"{birds.mean():.1f}", "", ""]])
    print()
    header = ["grapevine", "As it is", "Turned, rescaled, on blue", "Change"]
    print_table([header, *moved(args.data / "grapevine")])


if __name__ == "__main__":
    main()
