"""The same batches, augmented the same way, on any number of ranks and workers."""

import itertools
import math
import random
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
import torch
from mmengine.dist import get_dist_info
from mmpretrain.registry import DATA_SAMPLERS
from torch.utils.data import Dataset, Sampler


def seed_generators(*key: int) -> int:
    """Seed Python's, NumPy's and PyTorch's CPU generators from a tuple, and return the seed."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


@DATA_SAMPLERS.register_module()
class WholeBatchSampler(Sampler):
    """Shuffles an epoch into full batches, deals them out to the ranks, and seeds every draw.

    It yields (index, seed) pairs for a ``SeededDataset``. The runner supplies both that and the
    arguments.

    Args:
        total_batch: The batch over all ranks. The last is filled up from the epoch's start.
        endless: Run one epoch into the next, for a loop that counts iterations.
    """

    def __init__(self, dataset: Sized, seed: int, total_batch: int, endless: bool = False) -> None:
        self.size, self.seed, self.endless, self.epoch = len(dataset), seed, endless, 0
        self.draws = math.ceil(self.size / total_batch) * total_batch
        self.rank, self.ranks = get_dist_info()

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.draws // self.ranks

    def __iter__(self) -> Iterator[tuple[int, int]]:
        for epoch in itertools.count() if self.endless else [self.epoch]:
            rng = np.random.default_rng([self.seed, epoch])
            order = np.resize(rng.permutation(self.size), self.draws)
            draws = zip(order.tolist(), rng.integers(2**32, size=self.draws).tolist())
            yield from itertools.islice(draws, self.rank, None, self.ranks)


class SeededDataset(Dataset):
    """Augments each draw from its own seed, so that no worker's state needs saving to resume."""

    def __init__(self, dataset: Any) -> None:
        self.dataset, self.metainfo = dataset, dataset.metainfo

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, draw: tuple[int, int]) -> Any:
        index, seed = draw
        seed_generators(seed)
        return self.dataset[index]
