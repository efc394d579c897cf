"""Time and peak memory at the stated limits, each in a fresh process, on generated input."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.speed import apart
from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.collection import audit as collection
from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.evaluation.summary import cross_validated, result
from gaeor_mm.pages.audit import render_audit
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.fingerprints import LENGTH, fingerprint, same_picture
from gaeor_mm.weights.collection_file import card_of, save_collection
from gaeor_mm.weights.extractors import pretrained_extractor

Work = Callable[[], object]
WIDTHS = tuple(width for width in (96, 192, 384, 384, 384, 768) for _ in range(3))  # the default's


def alike(count: int) -> np.ndarray:
    """Fingerprints that differ in six ways only, as silhouettes on one ground do."""
    rng = np.random.default_rng(0)
    ways = rng.normal(size=(count, 6)) @ rng.normal(0, 8, (6, LENGTH))
    return (rng.normal(0, 50, LENGTH) + ways).astype(np.float16)


def generated_features(classes: int) -> Gallery:
    """Three leaves of each class."""
    vectors = torch.empty(3 * classes, sum(WIDTHS), dtype=torch.float16)
    for part in vectors.split(300):
        means = torch.randn(len(part) // 3, sum(WIDTHS)).repeat_interleave(3, dim=0)
        part.copy_(0.2 * means + torch.randn_like(means))
    names = tuple(f"class {number}" for number in range(classes))
    samples = [Sample(f"{n}.jpg", names[n // 3]) for n in range(len(vectors))]
    prints = np.random.default_rng(0).normal(0, 50, (len(vectors), LENGTH)).astype(np.float16)
    gallery = Gallery.of_vectors(vectors, torch.arange(len(vectors)), WIDTHS, samples, prints)
    return replace(gallery, shifts=vectors.roll(1, dims=1))


def fitting(folder: Path, classes: int) -> Work:
    features, extractor = generated_features(classes), pretrained_extractor(leaves=True)

    def work() -> None:
        fitted = Collection.fit(extractor, features)
        save_collection(fitted, card_of(fitted, "fit"), folder / "model.safetensors")

    return work


def editing(folder: Path, classes: int) -> Work:
    fitting(folder, classes)()
    out = folder / "edited.safetensors"
    out.unlink(missing_ok=True)
    return partial(apis.edit, folder / "model.safetensors", out, {"class 1": "class 2"}, "class 3")


def auditing(folder: Path, classes: int) -> Work:
    features = generated_features(classes)
    catalog = Catalog(folder, features.samples)

    def work() -> None:
        found = Head().fit(features)
        similarities = collection.class_similarities(found)
        scores = result(
            cross_validated(features.samples, found.out_of_fold), features.classes, catalog, []
        )
        suspects = collection.suspects(features, found)
        pairs = collection.look_alikes(features, found, similarities)
        collection.principal_components(features)
        values = (similarities, True, scores, suspects, pairs)
        (folder / "audit.html").write_text(
            render_audit(catalog, features.classes, *values), "utf-8"
        )

    return work


def finding_copies(_: Path, count: int) -> Work:
    return partial(same_picture, alike(count))


def write_scan(folder: Path) -> None:
    Image.new("RGBA", (14031, 19843), (70, 120, 50, 200)).save(folder / "a3.png", compress_level=1)


def decoding(folder: Path) -> Work:
    return partial(fingerprint, str(folder / "a3.png"))


def measure(set_up: Callable[[Path], Work], folder: Path) -> list[str]:
    work, began = set_up(folder), time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    return [f"{seconds:.0f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the outputs")
    args = parser.parse_args()
    works: dict[str, Callable[[Path], Work]] = {
        "`fit` or `add`, from the features of 1,938 classes": partial(fitting, classes=1938),
        "`edit`, from file to file": partial(editing, classes=1938),
        "`audit`, likewise": partial(auditing, classes=1938),
        "`fit` or `add`, from the features of 20,000 classes": partial(fitting, classes=20_000),
        "Finding copies among 10,000 pictures": partial(finding_copies, count=10_000),
        "Among 100,000": partial(finding_copies, count=100_000),
        "Checking a 278-megapixel RGBA scan": decoding,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        apart(write_scan, folder)
        rows = [[name, *apart(measure, set_up, folder)] for name, set_up in works.items()]
    print_table([["Work", "Seconds", "Peak GB"], *rows])


if __name__ == "__main__":
    main()
