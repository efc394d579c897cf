"""How much each kind of feature counts: texture tells some collections apart, and shape others."""

import numpy as np
import torch
from torch import Tensor

_PULL = 0.2  # on the logarithms of the weights, towards being equal


def best_shares(cosines: Tensor) -> Tensor:
    """Return the blocks' shares, which sum to 1, with the least log loss on held-out images.

    Args:
        cosines: (N, classes, blocks), with each image's own class first.
    """
    from scipy.optimize import minimize  # SciPy is slow to import, and prediction needs none.
    from scipy.special import log_softmax

    values = cosines.double().numpy()
    blocks = cosines.shape[2]
    if not len(values) or blocks == 1:
        return torch.full((blocks,), 1 / blocks)

    def cost(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(logarithms)
        uneven = logarithms - logarithms.mean()
        stated = log_softmax(values @ weights, axis=1)
        slope = np.einsum("nk,nkb->b", np.exp(stated), values) - values[:, 0].sum(axis=0)
        return _PULL * uneven @ uneven - stated[:, 0].sum(), slope * weights + 2 * _PULL * uneven

    found = minimize(cost, np.zeros(blocks), jac=True, bounds=[(-8, 5)] * blocks)
    return torch.from_numpy(found.x).softmax(dim=0).float()
