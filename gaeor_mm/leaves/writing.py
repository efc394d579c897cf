"""Telling handwriting, print and a ruler's ticks from specimens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from gaeor_mm.leaves.scene import RECTANGLE, Thing
from gaeor_mm.leaves.shapes import boxes_of, depth, gaps

_TALLEST = 1 / 8  # of the picture's longer side
_MARKS = 8  # the fewest that make a scale or a code


class _Stroke(NamedTuple):
    width: float  # its mean, in pixels
    evenness: float  # that over its greatest width
    curl: float  # its length along itself, over that of the least rectangle around it
    solidity: float  # with its holes open

    @property
    def is_a_scrawl(self) -> bool:
        """Whether it is a long line of many loops, whose crossings make it uneven."""
        return self.solidity < 0.4 and self.curl > 2.2 and self.evenness > 0.38


def _stroke(thing: Thing) -> _Stroke:
    ink = thing.body
    outlines, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    along = sum(cv2.arcLength(outline, True) for outline in outlines) / 2 + 1
    area = cv2.countNonZero(ink)
    widest = max(1.0, 2 * float(depth(ink).max()) - 0.5)
    solidity = thing.solidity * area / thing.area
    return _Stroke(area / along, area / along / widest, along / thing.length, solidity)


def is_a_letter(thing: Thing) -> bool:
    """Whether it is a curled line of even width, with the ground showing between its turns."""
    scene = thing.scene
    if thing.length < 6 or thing.breadth > _TALLEST * max(scene.region.shape):
        return False
    has_a_loop = cv2.countNonZero(scene.strong[thing.window] & thing.mask) < 0.93 * thing.area
    if thing.solidity > 0.85 and not has_a_loop:
        return False
    stroke = _stroke(thing)
    is_forked_needle = thing.length > 30 * stroke.width and stroke.curl < 2.2
    is_thin = stroke.width < 0.3 * thing.breadth and stroke.solidity < 0.74
    is_even = stroke.evenness > 0.5 or stroke.is_a_scrawl
    return is_thin and is_even and stroke.curl > 1.4 and not is_forked_needle


def _is_a_word(thing: Thing) -> bool:
    """Whether it is a small level bar, ragged and streaked, as letters that have run together."""
    if thing.breadth > 30 or thing.length < max(18, 2 * thing.breadth) or thing.area < 80:
        return False
    is_level = thing.mask.size < 1.4 * thing.length * thing.breadth
    if (
        not is_level
        or thing.slenderness > 14
        or thing.solidity > 0.96
        or thing.hull_squareness < 0.8
    ):
        return False
    along = thing.scene.difference[thing.window] @ thing.difference / thing.contrast**2
    profile = along.mean(axis=int(along.shape[0] > along.shape[1]))
    # One smooth body rises once and falls once.
    return bool(np.abs(np.diff(profile, prepend=0, append=0)).sum() > 3.2 * profile.max())


def _groups(things: list[Thing], reaches: Sequence[float]) -> Iterator[list[Thing]]:
    """Yield each large group of things that lie within their ``reaches`` of one another."""
    if len(things) < _MARKS:
        return
    from scipy.sparse import csr_array  # which is slow to import, and seldom needed
    from scipy.sparse.csgraph import connected_components

    boxes = boxes_of(things)
    near = [gaps(box, boxes) < reach for reach, box in zip(reaches, boxes.T)]
    _, groups = connected_components(csr_array(np.array(near)), directed=False)
    for group in np.flatnonzero(np.bincount(groups) >= _MARKS):
        yield [things[n] for n in np.flatnonzero(groups == group)]


def find_ticks(things: Sequence[Thing], side: int) -> set[Thing]:
    """Return the ticks of a ruler that is clear or of the ground's colour: short lines in a row."""
    lines = [t for t in things if t.length < side / 25 and t.breadth < side / 100]
    lines = [t for t in lines if t.slenderness > 2 and t.is_grey]
    lines = [t for t in lines if _stroke(t).width < min(side / 300, t.length / 4)]
    ticks: set[Thing] = set()
    for row in _groups(lines, [2 * line.length for line in lines]):
        centres = np.array([line.centre for line in row], np.float32)
        across, down, x, y = cv2.fitLine(centres, cv2.DIST_L1, 0, 0.01, 0.01).ravel()
        strays = np.abs((centres - (x, y)) @ (-down, across))
        if np.mean(strays < 0.3 * np.median([line.length for line in row])) > 0.7:
            ticks.update(row)
    return ticks


def find_codes(things: Sequence[Thing], side: int) -> set[Thing]:
    """Return the parts of bar codes and QR codes: unequal grey marks packed into a rectangle."""
    grey = [thing for thing in things if thing.length < side / 3 and thing.is_grey]
    marks: set[Thing] = set()
    for group in _groups(grey, [side / 100] * len(grey)):
        points = np.concatenate(
            [mark.outline + np.array((mark.left, mark.top), np.int32) for mark in group]
        )
        _, sides, _ = cv2.minAreaRect(points)
        is_square = cv2.contourArea(cv2.convexHull(points)) > 0.92 * sides[0] * sides[1]
        areas = [mark.area for mark in group]
        are_bars = np.median([mark.length for mark in group]) > 0.9 * min(sides) > side / 40
        is_uneven = max(areas) > (3 * min(areas) if are_bars else 10 * np.median(areas))
        if is_square and is_uneven and max(sides) < side / 2.5:
            marks.update(group)
    return marks


def _with_its_line(number: int, things: Sequence[Thing], boxes: np.ndarray) -> set[int]:
    """Return a letter with the bars, dots and blots in the same ink that go on from it."""
    letter = things[number]
    height = min(letter.length, 1.5 * letter.breadth)
    widest = 1.2 * _stroke(letter).width + 1
    _, top, _, bottom = boxes[:, number]
    in_line = (boxes[1] < bottom) & (boxes[3] > top) & (boxes[3] - boxes[1] < 2 * height)
    found = {number}
    waiting = [number]
    while waiting:
        last = waiting.pop()
        away = gaps(boxes[:, last], boxes)
        near = ((away < height) & in_line) | (away < 0.4 * height * (last == number))
        for place in set(np.flatnonzero(near).tolist()) - found:
            other = things[place]
            same_ink = other.difference @ letter.difference > 0.9 * other.contrast * letter.contrast
            if not same_ink or other.breadth > 2 * height:
                continue
            is_open = _stroke(other).solidity < 0.74
            is_blot = away[place] < 0.3 * height and abs(boxes[3, place] - bottom) < height / 5
            if other.radius < widest or is_open or is_blot:
                found.add(place)
                waiting.append(place)
    return found


def _pen_likeness(letter: Thing) -> float:
    """Return 1 for a thin and even line, and less for what may be a deeply cut leaf."""
    stroke = _stroke(letter)
    is_thin = stroke.width / stroke.evenness < 0.33 * letter.breadth and stroke.solidity < 0.55
    is_a_word = stroke.is_a_scrawl and letter.length > 1.5 * letter.breadth
    if is_a_word or (is_thin and stroke.evenness > 0.58):
        return 1.0
    return 0.6 if stroke.evenness > 0.62 or letter.breadth < 14 else 0.0


def _are_of_one_shape(line: list[Thing]) -> bool:
    """Whether they are as alike as the leaves of one plant, which a word's letters never are."""
    shapes = np.array([_stroke(thing)[2:] for thing in line])
    return len(line) > 2 and bool((shapes.std(axis=0) < 0.06 * shapes.mean(axis=0)).all())


def _of_a_lot(marks: set[Thing], things: Sequence[Thing]) -> set[Thing]:
    """Return the marks with the colour and thickness of many loose seeds, as when seeds cross."""
    if not marks:
        return set()
    loose = [t for t in things if t not in marks and t.solidity > 0.9 and t.slenderness < 6]
    loose = [t for t in loose if t.radius >= 2 and t.squareness < RECTANGLE]
    if len(loose) < max(_MARKS, len(marks)):
        return set()
    colours = np.array([seed.colour for seed in loose])
    radii = np.array([seed.radius for seed in loose])
    found = set()
    for mark in marks:
        own = radii[np.linalg.norm(colours - mark.colour, axis=1) < 15]
        if len(own) >= _MARKS and 0.75 < depth(mark.body).max() / np.median(own) < 2.5:
            found.add(mark)
    return found


def find_writing(things: Sequence[Thing]) -> set[Thing]:
    """Return the letters and words among ``things``. A line of them is judged as a whole."""
    boxes = boxes_of(things)
    likeness = np.array([_pen_likeness(t) if is_a_letter(t) else 0.0 for t in things])
    words = [n for n, t in enumerate(things) if not t.is_plant_coloured and _is_a_word(t)]
    likeness[words] = 1
    writing = set(words)
    for number in np.flatnonzero(likeness).tolist():
        letter = things[number]
        if letter.is_plant_coloured and letter.breadth > max(letter.scene.region.shape) / 20:
            continue
        line = _with_its_line(number, things, boxes)
        areas = [things[n].area for n in line]
        share = np.average(likeness[list(line)], weights=areas)
        least_share, least_sum = (0.3, 2) if letter.is_plant_coloured else (0.25, 1)
        is_enough = share > least_share and likeness[list(line)].sum() >= least_sum
        if is_enough and not _are_of_one_shape([things[n] for n in line]):
            writing |= line
    marks = {things[number] for number in writing}
    return marks - _of_a_lot(marks, things)
