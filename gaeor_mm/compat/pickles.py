"""Opening a Runner's checkpoint with ``weights_only`` left on."""

from typing import Any

import numpy as np
from mmengine.logging import HistoryBuffer


def checkpoint_globals() -> list[Any]:
    """What ``torch.load(weights_only=True)`` must allow to open a Runner's checkpoint.

    The message hub's history is pickled as NumPy arrays, with ``getattr`` calls that fetch four
    methods. The real ``getattr`` would let a file reach any code, so a stand-in takes its name.
    """

    def history_statistic(owner: object, name: str) -> Any:
        if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
            raise ValueError(f"it asks for the attribute {name!r}, which no checkpoint needs")
        return getattr(HistoryBuffer, name)

    rebuilders = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.int8().__reduce__()[0]}
    return [
        HistoryBuffer,
        (history_statistic, "builtins.getattr"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bhilqBHILQefd"},
        *(
            (rebuild, f"numpy.{core}.multiarray.{name}")
            for name, rebuild in rebuilders.items()
            for core in ("core", "_core")
        ),
    ]
