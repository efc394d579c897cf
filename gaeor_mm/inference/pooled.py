"""Running a model from ``gaeor fit``: its features, and its answers from them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from gaeor_mm.collection.pooling import pooled_blocks
from gaeor_mm.errors import InputError
from gaeor_mm.inference.feature_cache import FeatureCache, can_be_cached, file_key, signature
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.predictor import Output, through_network
from gaeor_mm.inference.workers import network_workers
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.utils.precision import half_precision, lowered
from gaeor_mm.utils.threads import in_threads

if TYPE_CHECKING:
    from gaeor_mm.weights.model_file import Model

LARGE = 10_000_000  # parameters; a smaller backbone gains nothing from half precision or a cache
GPU_VIEWS = 64  # in a batch
Reader = Callable[[str], list[Leaf]]
Features = np.ndarray | InputError  # an image's (leaves, D) in float32, or why it has none


class PooledPredictor(TorchPredictor):
    """Runs a ``PooledClassifier``, with a large backbone in half precision where that is faster."""

    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self.large = sum(weight.numel() for weight in model.backbone.parameters()) > LARGE
        self.dtype = half_precision(self.device.type) if self.large else None
        self.backbone = lowered(model.backbone, self.dtype) if self.dtype else model.backbone
        self.workers = None
        if self.device.type == "cuda":
            self.batch_size = GPU_VIEWS // model.views
            self.runs_on = f"{torch.cuda.get_device_name(self.device)}, {self.batch_size} at once"
        elif self.device.type == "cpu" and self.large:
            self.workers, cores = network_workers()
            self.runs_on = f"{torch.backends.cpu.get_cpu_capability()}, {cores} cores"
        else:
            self.runs_on = self.device.type

    @torch.inference_mode()
    def _blocks(self, pixels: np.ndarray) -> list[torch.Tensor]:
        inputs = self.inputs(pixels)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None):
            return pooled_blocks(self.model, self.backbone, inputs)

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        return torch.cat(self._blocks(pixels), dim=1).cpu().numpy()

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """(B, H, W, 3) RGB views to (B, D) features, before the neck."""
        if self.workers is None:
            return self._features(pixels)
        return np.concatenate(list(self.workers.map(self._features, pixels[:, None])))

    def _features_by_themselves(self, pixels: np.ndarray) -> list[np.ndarray]:
        """A GPU rounds by the batch's size, so a short one is filled up to give the same."""
        missing = self.batch_size - len(pixels) if self.large and self.workers is None else 0
        filled = np.concatenate([pixels, pixels[:1].repeat(missing, axis=0)])
        return list(self.features(filled)[: len(pixels)])

    def widths(self, view: Leaf) -> tuple[int, ...]:
        """Of the blocks that make up the features, which any view shows."""
        return tuple(block.shape[1] for block in self._blocks(view.pixels[None]))

    @torch.inference_mode()
    def _answers(self, features: np.ndarray) -> list[Output]:
        return self.outputs_of((self.model.neck(torch.from_numpy(features).to(self.device)),))

    def forward(self, pixels: np.ndarray) -> list[Output]:
        return self._answers(self.features(pixels))

    def outputs(self, paths: Sequence[str]) -> Iterator[list[Output] | InputError]:
        for found in self.features_of(paths, "Predicting"):
            yield found if isinstance(found, InputError) else self._answers(found)

    def _afresh(self, paths: Sequence[str], doing: str, read: Reader) -> Iterator[Features]:
        network = self._features_by_themselves
        for looks in through_network(read, network, paths, self.batch_size, doing):
            yield looks if isinstance(looks, InputError) else np.stack([row for _, row in looks])

    def features_of(
        self, paths: Sequence[str], doing: str, reader: Reader | None = None
    ) -> Iterator[Features]:
        """Of each file, from the cache if this extractor has seen the same bytes.

        Args:
            reader: A function of this package, to take the place of the card's preprocessing.
        """
        read = reader or self.views
        if not (self.large and can_be_cached(self.backbone)) or self.further:
            yield from self._afresh(paths, doing, read)
            return
        parts = ("backbone", "data_preprocessor", "views", "leaves")
        settings = [self.card.model[part] for part in parts], self.card.pipeline, self.runs_on
        with FeatureCache(signature(self.backbone, (settings, read.__name__))) as cache:
            keys = list(in_threads(file_key, paths))
            kept = [key in cache for key in keys]
            fresh = self._afresh([path for path, hit in zip(paths, kept) if not hit], doing, read)
            for path, key, hit in zip(paths, keys, kept):
                found: Features | None = cache.get(key) if hit else None
                if found is None:
                    found = next(self._afresh([path], doing, read) if hit else fresh)
                    # The file may have changed between its hashing and its decoding.
                    if isinstance(found, np.ndarray) and key and key == file_key(path):
                        cache.put(key, found)
                yield found
            next(fresh, None)  # ends the progress bar
