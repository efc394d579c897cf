"""A collection's classes as a map and as a dendrogram, in the coordinates of the audit's page."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import squareform

Place = tuple[str, float, float]
_NEIGHBOURS = 6


def _distances(similarities: np.ndarray) -> np.ndarray:
    distances = np.sqrt((2 - (similarities + similarities.T)).clip(1e-6))
    np.fill_diagonal(distances, 0)
    return distances


def dendrogram(similarities: np.ndarray, names: Sequence[str]) -> tuple[str, list[str]]:
    """An SVG path with its tips at x = 400, 16 apart, and the names in their order."""
    joins = linkage(squareform(_distances(similarities)), "average")
    order = leaves_list(joins)
    places = [(400.0, 16.0 * row + 8) for row in np.argsort(order)]
    low, high, path = 0.9 * joins[0, 2], joins[-1, 2], []
    for first, second, height, _ in joins:
        (x1, y1), (x2, y2) = places[int(first)], places[int(second)]
        x = 400 - 394 * (height - low) / (high - low)
        path.append(f"M{x1:.0f} {y1:.0f}H{x:.0f}V{y2:.0f}H{x2:.0f}")
        places.append((x, (y1 + y2) / 2))
    return "".join(path), [names[index] for index in order]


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
    return [(name, round(x), round(y)) for name, (x, y) in zip(names, points.tolist())]


def with_room(places: Sequence[Place]) -> list[Place]:
    """As many of the places as can be named without one name covering another."""
    named: list[Place] = []
    for name, x, y in places:
        if all(
            abs(y - other_y) > 14 or abs(x - other_x) > 3.6 * (len(name[:24]) + len(other[:24])) + 6
            for other, other_x, other_y in named
        ):
            named.append((name, x, y))
    return named[:120]
