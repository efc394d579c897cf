"""Data sets, transforms and samplers for MMPretrain, over the readers in ``gaeor_mm.scans``."""

from gaeor_mm.datasets.benchmarks import (
    Cotton80,
    INat2017,
    NABirds,
    SoyAgeing,
    SoyGene,
    SoyGlobal,
    SoyLocal,
    StanfordDogs,
)
from gaeor_mm.datasets.image_set import GeneratedLeaves, ImageSet
from gaeor_mm.datasets.sampling import WholeBatchSampler
from gaeor_mm.datasets.transforms import LoadScan, RandomTurn
from gaeor_mm.datasets.two_views import ShuffleParts, TwoViews

__all__ = [
    "Cotton80",
    "GeneratedLeaves",
    "INat2017",
    "ImageSet",
    "LoadScan",
    "NABirds",
    "RandomTurn",
    "ShuffleParts",
    "SoyAgeing",
    "SoyGene",
    "SoyGlobal",
    "SoyLocal",
    "StanfordDogs",
    "TwoViews",
    "WholeBatchSampler",
]
