"""The papers' own top-1 scores, and which data sets and recipes they belong to."""

import shlex
from functools import cache
from pathlib import Path

from gaeor_mm import datasets
from gaeor_mm.datasets.benchmarks import STAGES
from gaeor_mm.engine.config import find_config
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import CONFIGS

_UFG = ("Cotton80", "SoyLocal", "SoyGene", "SoyGlobal", *STAGES)
_PHOTOS = ("CUB", "StanfordCars", "StanfordDogs", "NABirds", "INat2017")
# By the start of a shipped config's name. All are from GAEor's Tables 1 to 8, but for TransFG's on
# photos, which are from its own paper.
SCORES = {
    "gaeor_swinb_": dict(zip(_UFG, (71.3, 62.5, 88.7, 81.2, 85.7, 88.8, 90.2, 88.9, 77.9))),
    "clevit_swinb_": dict(zip(_UFG, (63.3, 47.2, 78.5, 75.2, 80.8, 83.3, 84.2, 86.4, 76.0))),
    "transfg_vitb_": dict(zip(_UFG, (54.6, 40.7, 22.4, 21.2, 75.0, 74.6, 74.2, 76.2, 60.8)))
    | dict(zip(_PHOTOS, (91.7, 94.8, 92.3, 90.8, 71.7))),
    "gaeor_as_printed": dict(zip(_UFG, (71.3, 62.5))),
    "gaeor_baseline": dict(zip(_UFG, (61.3, 51.8))),
    "gaeor_sda": dict(zip(_UFG, (63.2, 54.8))),
    "gaeor_gae_gat": dict(zip(_UFG, (68.4, 58.3))),
    "gaeor_gae": dict(zip(_UFG, (64.3, 55.7))),
    "gaeor_cls_only": dict(zip(_UFG, (62.8, 52.7))),
    "gaeor_no_angle": dict(zip(_UFG, (66.8, 57.4))),
    "gaeor_cam": dict(zip(_UFG, (66.7, 57.9))),
    "gaeor_unmasked": dict(zip(_UFG, (69.7, 59.3))),
    "gaeor_no_sd": dict(zip(_UFG, (65.3, 56.2))),
    "gaeor_cartesian": dict(zip(_UFG, (60.1, 51.6))),
}
# The classes, training images and test images of each published split.
_SIZES = {
    (200, 5994, 5794): "CUB",
    (196, 8144, 8041): "StanfordCars",
    **{kind.published: name for name, kind in vars(datasets).items() if hasattr(kind, "published")},
}


@cache
def benchmark_of(data: Path) -> str | None:
    """Return the benchmark whose published split has this data's sizes, if there is one."""
    catalog = read_catalog(data.resolve())
    name = _SIZES.get((len(catalog.classes), *(len(catalog.split(s)) for s in ("train", "test"))))
    if name != "SoyAgeing":
        return name
    return next((stage for stage in STAGES if data.resolve().name.endswith(stage)), None)


def published_score(recipe: str, benchmark: str | None) -> float | None:
    """Return the paper's score, if the recipe is one of its configs with the model unchanged."""
    config, *options = shlex.split(recipe)
    if config == "fit" or any(option.startswith("model") for option in options):
        return None
    path = find_config(config).resolve()
    if CONFIGS.resolve() not in path.parents or path.stem == "transfg_vitb_224":
        return None
    scores = next((own for start, own in SCORES.items() if path.stem.startswith(start)), {})
    return scores.get(benchmark or "")
