"""The networks and their losses. Nothing here reads or writes a file."""

from mmpretrain.registry import MODELS

from gaeor_mm.collection.convnext import PlainConvNeXt
from gaeor_mm.collection.dinov2 import PlainDinov2
from gaeor_mm.collection.whitening import BlockWhitening
from gaeor_mm.models.backbones.convnext import MapConvNeXt, TappedConvNeXt
from gaeor_mm.models.backbones.joined import JoinedBackbones
from gaeor_mm.models.backbones.lora import LoRABackbone
from gaeor_mm.models.backbones.swin import FusedSwin
from gaeor_mm.models.backbones.vit import FusedViT
from gaeor_mm.models.classifiers.clevit import CLEViT
from gaeor_mm.models.classifiers.gaeor import GAEor
from gaeor_mm.models.classifiers.pooled import PooledClassifier
from gaeor_mm.models.classifiers.transfg import TransFG
from gaeor_mm.models.heads.contrastive import ContrastiveClsHead
from gaeor_mm.models.heads.polar import PolarHead
from gaeor_mm.models.losses.contrastive import ContrastiveLoss
from gaeor_mm.models.losses.smooth import SmoothCrossEntropy
from gaeor_mm.models.losses.triplet import InstanceTripletLoss
from gaeor_mm.models.necks.part_selection import PartSelection
from gaeor_mm.models.necks.sda import SDANeck
from gaeor_mm.models.necks.stage_pooling import StagePooling

for _plain in (BlockWhitening, PlainConvNeXt, PlainDinov2):
    MODELS.register_module(module=_plain)

__all__ = [
    "BlockWhitening",
    "CLEViT",
    "ContrastiveClsHead",
    "ContrastiveLoss",
    "FusedSwin",
    "FusedViT",
    "GAEor",
    "InstanceTripletLoss",
    "JoinedBackbones",
    "LoRABackbone",
    "MapConvNeXt",
    "PartSelection",
    "PolarHead",
    "PooledClassifier",
    "SDANeck",
    "SmoothCrossEntropy",
    "StagePooling",
    "TappedConvNeXt",
    "TransFG",
]
