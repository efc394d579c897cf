"""The same batches, augmented the same way, on any number of ranks and workers."""

import itertools
import math
import random
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from mmengine.dist import get_dist_info, sync_random_seed
from mmpretrain.registry import DATA_SAMPLERS
from torch.utils.data import DataLoader, Dataset, Sampler


def seed_generators(*key: int) -> int:
    """Seed Python's, NumPy's and PyTorch's CPU generators from a tuple, and return the seed."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


class Draw(int):
    """An index that any data set takes, with the ``seed`` for a ``SeededDataset`` to use."""

    seed: int

    def __new__(cls, index: int, seed: int = 0) -> "Draw":
        draw = super().__new__(cls, index)
        draw.seed = seed
        return draw


@DATA_SAMPLERS.register_module()
class WholeBatchSampler(Sampler):
    """Shuffles an epoch into full batches, deals them out to the ranks, and seeds every draw.

    Args:
        total_batch: The batch over all ranks, which the runner supplies. The last is filled up
            from the epoch's start.
    """

    def __init__(self, dataset: Sized, seed: int | None, total_batch: int | None = None) -> None:
        self.size, self.epoch = len(dataset), 0
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.ranks = get_dist_info()
        total_batch = total_batch or self.ranks
        self.draws = math.ceil(self.size / total_batch) * total_batch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.draws // self.ranks

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self.seed, self.epoch])
        order = np.resize(rng.permutation(self.size), self.draws)
        draws = map(Draw, order.tolist(), rng.integers(2**32, size=self.draws).tolist())
        return itertools.islice(draws, self.rank, None, self.ranks)


class SeededDataset(Dataset):
    """Augments each ``Draw`` from its own seed, so that no worker's state needs saving to resume.

    In all else it is the data set that it wraps.
    """

    def __init__(self, dataset: BaseDataset) -> None:
        self.dataset = dataset

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "dataset":  # asked of a copy that is still empty
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __len__(self) -> int:
        return len(self.dataset)

    def __repr__(self) -> str:
        return repr(self.dataset)

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, Draw):
            seed_generators(index.seed)
        return self.dataset[int(index)]


def batches_from(loader: DataLoader, step: int) -> Iterator[Any]:
    """A loader's batches from the ``step``-th on, epoch after epoch. Earlier ones aren't loaded."""

    def indices() -> Iterator[list[int]]:
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        for epoch in itertools.count():
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)
            yield from loader.batch_sampler or ()

    kept = ("num_workers", "collate_fn", "pin_memory", "worker_init_fn", "prefetch_factor")
    options = {name: getattr(loader, name) for name in kept}
    remaining = itertools.islice(indices(), step, None)
    return iter(DataLoader(loader.dataset, batch_sampler=remaining, **options))
