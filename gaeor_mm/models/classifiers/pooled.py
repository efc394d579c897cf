"""The classifier that ``gaeor fit`` solves, for MMPretrain's tools."""

from typing import Any

from mmpretrain.models import ImageClassifier
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.collection.extractor import Extractor, Spec
from gaeor_mm.utils.widths import put_channels_first


@MODELS.register_module()
class PooledClassifier(ImageClassifier):
    """An ``ImageClassifier`` whose backbone is read through an ``Extractor``.

    Args:
        views: How many turned and mirrored views of an image to average, from 1 to 8.
        leaves: Whether the images are cut-outs.
        channels_first: Turn the backbone's maps to (B, C, H, W) if they are (B, H, W, C).
        **kwargs: As for ``ImageClassifier``, with a ``BlockWhitening`` neck.
    """

    def __init__(
        self, views: int, leaves: bool, channels_first: bool = True, **kwargs: Any
    ) -> None:
        spec = Spec(kwargs["backbone"], kwargs.get("data_preprocessor") or {}, views, leaves)
        super().__init__(**kwargs)
        self.spec = spec
        if channels_first:
            put_channels_first(self.backbone, spec.backbone)

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> tuple[Tensor, ...] | Tensor:
        if stage == "backbone":
            return self.backbone(inputs)
        embeddings = self.neck(Extractor(self.spec, self.backbone, self.data_preprocessor)(inputs))
        return embeddings if stage == "pre_logits" else (embeddings,)

    def predict(
        self, inputs: Tensor, data_samples: list[DataSample] | None = None, **kwargs: Any
    ) -> list[DataSample]:
        """Predict, and add the ``logits`` and ``embedding`` that a calibrated answer needs."""
        features = self.extract_feat(inputs)
        samples = self.head.predict(features, data_samples, **kwargs)
        for sample, logits, embedding in zip(samples, self.head(features), features[0]):
            sample.set_data({"logits": logits, "embedding": embedding})
        return samples
