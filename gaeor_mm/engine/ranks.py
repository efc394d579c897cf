"""Work before the first step, shared among the ranks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from mmengine import dist

Result = TypeVar("Result")


def across_ranks(
    work: Callable[[Sequence[str]], Sequence[Result]], paths: Sequence[str]
) -> list[Result]:
    """Run ``work`` on a share of the paths on each rank, and give all ranks all results, in order.

    ``work`` returns one result for each path of its share.
    """
    rank, ranks = dist.get_dist_info()
    parts = dist.all_gather_object(work(paths[rank::ranks]))
    return [parts[i % ranks][i // ranks] for i in range(len(paths))]
