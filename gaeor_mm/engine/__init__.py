"""MMEngine's Runner, with the rules of this product added."""

from gaeor_mm.engine.checkpoints import WholeCheckpointHook
from gaeor_mm.engine.optimization import (
    BFloat16OptimWrapper,
    GroupedConstructor,
    LayerDecayConstructor,
)
from gaeor_mm.engine.pictures import PredictionPictureHook
from gaeor_mm.engine.runner import GAEorRunner

__all__ = [
    "BFloat16OptimWrapper",
    "GAEorRunner",
    "GroupedConstructor",
    "LayerDecayConstructor",
    "PredictionPictureHook",
    "WholeCheckpointHook",
]
