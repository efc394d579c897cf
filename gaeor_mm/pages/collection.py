"""A collection's classes as a map and as a dendrogram, in the coordinates of the audit's page."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import squareform

Place = tuple[str, float, float]
_NEIGHBOURS = 6
_STRIP = 8  # rows


class Strip(NamedTuple):
    """Some rows of a dendrogram. A printed page may end between two strips."""

    top: int  # the number of its first row, which is that row's y
    names: list[str]
    path: str  # of SVG


def _distances(similarities: np.ndarray) -> np.ndarray:
    distances = np.sqrt((2 - (similarities + similarities.T)).clip(1e-6))
    np.fill_diagonal(distances, 0)
    return distances


def dendrogram(similarities: np.ndarray, names: Sequence[str]) -> list[Strip]:
    """Return the tree of average linkage, with its tips at x = 0 and its root at x = 400."""
    joins = linkage(squareform(_distances(similarities)), "average")
    order = leaves_list(joins)
    places = [(0.0, float(row)) for row in np.argsort(order)]
    low = 0.9 * joins[0, 2]
    paths = defaultdict(list)
    for first, second, height, _ in joins:
        x1, y1 = places[int(first)]
        x2, y2 = places[int(second)]
        x = 400 * (height - low) / (joins[-1, 2] - low)
        top, bottom = sorted(round(y) // _STRIP for y in (y1, y2))
        for strip in range(top, bottom + 1):
            paths[strip].append(f"M{x1:.0f} {y1:.2f}H{x:.0f}V{y2:.2f}H{x2:.0f}")
        places.append((x, (y1 + y2) / 2))
    return [
        Strip(top, [names[n] for n in order[top : top + _STRIP]], "".join(paths[top // _STRIP]))
        for top in range(0, len(names), _STRIP)
    ]


def map_places(similarities: np.ndarray, names: Sequence[str]) -> list[Place]:
    """Isomap within 1000 × 600: classical scaling of the distances along chains of neighbours."""
    distances = _distances(similarities)
    reach = np.sort(distances, axis=1)[:, min(_NEIGHBOURS, len(names) - 1), None]
    chains = shortest_path(distances * (distances <= reach), directed=False)
    squares = np.where(np.isfinite(chains), chains, 1.2 * chains[np.isfinite(chains)].max()) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    points = np.linalg.eigh(-squares)[1][:, :-3:-1]
    points = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9) * (1000, 600)
    return [(name, round(x, 1), round(y, 1)) for name, (x, y) in zip(names, points.tolist())]
