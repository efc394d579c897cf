"""Generated sheets that are hard to read, each with the mask of every specimen on it.

A seed decides the kind, colour, size and number of the specimens, the ground and its light, the
shadows, the clutter and the frame. Outlines are complex numbers: x + iy.
"""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from gaeor_mm.leaves.ground import to_lab

GROUNDS = [(250, 250, 248), (238, 236, 228), (10, 10, 12), (40, 90, 190), (150, 150, 152)]
COLOURS = [
    (60, 120, 40),  # green
    (25, 55, 30),  # dark green
    (150, 175, 90),  # pale green
    (215, 190, 60),  # yellow
    (140, 40, 35),  # red
    (125, 85, 45),  # brown
    (205, 175, 125),  # tan
    (55, 30, 60),  # purple
    (25, 25, 27),  # black
    (105, 105, 105),  # grey
    (180, 186, 184),  # silver
    (236, 234, 228),  # white
]
# Each kind's range of length, as a share of the sheet's longer side, and its greatest number.
KINDS = {
    "leaf": (0.08, 0.45, 12),
    "lobed leaf": (0.1, 0.4, 8),
    "blade": (0.3, 0.7, 6),
    "needle": (0.1, 0.3, 20),
    "grain": (0.015, 0.08, 400),
    "round seed": (0.007, 0.04, 400),
}
_SIZES = [(1000, 750), (1600, 1200), (1240, 1754), (2400, 1800), (2480, 3508)]
_WORDS = ["Merlot", "K0130 A", "plot 27", "rep 3", "Line 845", "B-12", "Oryza", "14 May", "cv Gala"]
_LEAST_CONTRAST = 22  # in L*a*b*, between a specimen and its ground


class Mask(NamedTuple):
    left: int
    top: int
    pixels: np.ndarray  # bool


class HardSheet(NamedTuple):
    image: Image.Image
    masks: list[Mask]
    tags: list[str]  # its kind of specimen, and what makes it hard


def outline(kind: str, form: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a specimen of length 1 about the origin, whose ``form`` is three numbers in 0 to 1."""
    first, second, third = (form + rng.normal(0, 0.04, 3)).clip(0, 1)
    turn = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    if kind == "lobed leaf":
        lobes = np.abs(np.cos((3 + 2 * round(2 * form[0])) * turn / 2)) ** (0.7 + third)
        return (0.5 - (0.1 + 0.18 * second) * (1 - lobes)) * np.exp(1j * turn)
    if kind in ("grain", "round seed"):
        width = 0.25 + 0.45 * first if kind == "grain" else 0.85 + 0.15 * first
        across = np.sin(turn) * (1 + 0.15 * second * np.cos(turn))
        bumps = 1 + 0.015 * third * np.cos(3 * turn + rng.uniform(0, 6))
        return (np.cos(turn) + 1j * width * across) * bumps / 2
    along = np.linspace(0, 1, 120)
    width, bluntness, bend = {
        "leaf": (0.2 + 0.55 * first, 0.85, 0.1),
        "blade": (0.025 + 0.04 * first, 0.5, 0.15),
        "needle": (0.014 + 0.012 * first, 0.15, 0.15),
    }[kind]
    half = width / 2 * np.sin(np.pi * along ** (0.75 + 0.5 * second)).clip(0) ** bluntness
    if kind == "leaf":
        half *= 1 - 0.08 * (third > 0.5) * (along * 18 % 1)
    middle = along - 0.5 + 1j * rng.normal(0, bend) * (along - 0.5) ** 2
    return np.concatenate([middle + 1j * half, (middle - 1j * half)[::-1]])


def _rectangle(length: float, width: float) -> np.ndarray:
    return (length * np.array([-1, 1, 1, -1]) + 1j * width * np.array([-1, -1, 1, 1])) / 2


def _circle(diameter: float) -> np.ndarray:
    return diameter / 2 * np.exp(1j * np.linspace(0, 2 * np.pi, 120, endpoint=False))


def _coverage(points: np.ndarray, margin: int) -> tuple[int, int, np.ndarray]:
    """Return the left and top of a window, and how much of each pixel the outline covers."""
    corner = np.floor([points.real.min(), points.imag.min()]).astype(int) - margin
    own = np.stack([points.real, points.imag], axis=1) - corner
    width, height = np.ceil(own.max(axis=0)).astype(int) + margin
    fine = 4 if width * height < 100_000 else 2
    mask = np.zeros((fine * height, fine * width), np.uint8)
    cv2.fillPoly(mask, [np.round(fine * own - 0.5).astype(np.int32)], 255)
    return *corner, cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA) / np.float32(
        255
    )


def _stands_out(colour: tuple[int, ...], ground: tuple[int, ...]) -> bool:
    own, theirs = to_lab(np.array([[colour, ground]], np.uint8))[0]
    return bool(np.linalg.norm(own - theirs) > _LEAST_CONTRAST)


class _Canvas:
    def __init__(self, size: tuple[int, int], ground: tuple[int, ...], rng: np.random.Generator):
        self.pixels = np.full((size[1], size[0], 3), ground, np.uint8)
        self.taken = np.zeros(self.pixels.shape[:2], bool)
        self.side = max(size)
        self.rng = rng

    def blend(self, left: int, top: int, share: np.ndarray, colour: np.ndarray | tuple) -> None:
        window = self.pixels[top : top + share.shape[0], left : left + share.shape[1]]
        window[:] = (window + share[..., None] * (np.asarray(colour, np.float32) - window)).clip(
            0, 255
        )

    def place(self, points: np.ndarray, gap: int, turn: bool = True) -> np.ndarray | None:
        """Return the outline moved to a free place, at least ``gap`` from all else, if any."""
        for _ in range(12):
            own = points * np.exp(1j * self.rng.uniform(0, 2 * np.pi)) if turn else points
            left, top, share = _coverage(own, gap + 2)
            room = np.subtract(self.taken.shape, share.shape)
            if room.min() <= 0:
                continue
            near = cv2.dilate(share, np.ones((2 * gap + 1, 2 * gap + 1))) > 0
            for y, x in self.rng.integers(0, room, (8, 2)):
                window = self.taken[y : y + share.shape[0], x : x + share.shape[1]]
                if not window[near].any():
                    window |= share > 0
                    return own + complex(x - left, y - top)
        return None

    def paint(self, points: np.ndarray, colour: np.ndarray | tuple, mottle: float = 0) -> Mask:
        left, top, share = _coverage(points, 0)
        blotches = self.rng.normal(1, mottle, (6, 6)).astype(np.float32)
        blotches = cv2.resize(blotches, share.shape[::-1], interpolation=cv2.INTER_CUBIC)
        self.blend(left, top, share, blotches[..., None] * np.asarray(colour, np.float32))
        return Mask(left, top, share > 0.5)

    def shade(self, points: np.ndarray, offset: complex, blur: float, depth: float) -> None:
        left, top, share = _coverage(points + offset, round(2 * blur) + 1)
        share = cv2.GaussianBlur(share, (0, 0), blur)[max(0, -top) :, max(0, -left) :]
        left = max(0, left)
        top = max(0, top)
        share = share[: len(self.pixels) - top, : self.pixels.shape[1] - left]
        self.blend(left, top, depth * share, (12, 6, 0))

    def write(self, centre: complex, height: int, ink: tuple[int, ...], room: float) -> None:
        text = str(self.rng.choice(_WORDS))
        font = int(self.rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]))
        (width, tall), _ = cv2.getTextSize(text, font, 1, 1)
        scale = min(height / tall, 0.85 * room / width)
        start = centre + scale * complex(-width, tall) / 2
        place = (round(start.real), round(start.imag))
        thickness = int(self.rng.integers(1, 3))
        cv2.putText(self.pixels, text, place, font, scale, ink, thickness, cv2.LINE_AA)


def _add_clutter(canvas: _Canvas, name: str, ground: tuple[int, ...], length: float) -> None:
    """Add one thing that is no specimen. The specimens are ``length`` pixels long."""
    rng, side = canvas.rng, canvas.side
    dark = sum(ground) < 100
    ink = (235, 235, 235) if dark else [(20, 20, 25), (25, 35, 120)][rng.integers(2)]
    gap = side // 80
    if name == "punch holes":
        for share in (0.36, 0.64):
            hole = _circle(0.02 * side) + complex(0.035 * side, share * len(canvas.pixels))
            left, top, mask = canvas.paint(hole, (245,) * 3 if dark else (18,) * 3)
            canvas.taken[top - gap : top + len(mask) + gap, : left + len(mask) + gap] = True
        return
    shape = {
        "ruler": _rectangle(rng.uniform(0.3, 0.6) * side, rng.uniform(0.03, 0.06) * side),
        "label": _rectangle(rng.uniform(0.14, 0.24) * side, rng.uniform(0.06, 0.1) * side),
        "tape": _rectangle(rng.uniform(0.06, 0.15) * side, 0.035 * side),
        "writing": _rectangle(0.3 * side, 0.08 * side),
        # One that is as small as the seeds around it would be an off-type.
        "coin": _circle(max(rng.uniform(0.06, 0.1) * side, min(2 * length, 0.14 * side))),
    }[name]
    points = canvas.place(shape, gap, turn=name in ("ruler", "tape"))
    if points is None:
        return
    if name == "writing":
        canvas.write(points.mean(), round(rng.uniform(0.015, 0.04) * side), ink, 0.3 * side)
        return
    colours = {
        "ruler": [(215, 190, 120), (25, 25, 25), (235, 235, 235), (170, 175, 180)],
        "label": [(245, 245, 240), (240, 225, 110), (235, 170, 180)],
        "tape": [(205, 185, 130), (40, 130, 80), (200, 50, 40)],
        "coin": [(170, 110, 70), (175, 175, 180), (195, 165, 80)],
    }[name]
    colour = colours[rng.integers(len(colours))]
    canvas.paint(points, colour, 0.03)
    if name == "label":
        canvas.write(points.mean(), round(0.025 * side), (20, 20, 60), abs(points[1] - points[0]))
    if name == "ruler":
        along = points[1] - points[0]
        for share in np.linspace(0.03, 0.97, 30):
            tick = _rectangle(side / 700, 0.015 * side) + 0.0085j * side
            tick = tick * along / abs(along) + points[0] + share * along
            canvas.paint(tick, (230,) * 3 if colour[0] < 50 else (20,) * 3)


def _photographed(pixels: np.ndarray, rng: np.random.Generator, fall: float) -> Image.Image:
    """Return the picture unevenly lit, a little blurred and noisy, and saved as a JPEG."""
    x, y = np.meshgrid(*(np.linspace(0, 1, 32) - rng.uniform() for _ in range(2)))
    light = cv2.resize(np.float32(1 - fall * (x**2 + y**2) / 2), pixels.shape[1::-1])
    tile = rng.normal(0, rng.uniform(0.5, 3), (251, 251, 1)).astype(np.float32)
    grain = np.tile(tile, (len(pixels) // 251 + 1, pixels.shape[1] // 251 + 1, 1))
    lit = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.9)) * light[..., None]
    lit += grain[: len(pixels), : pixels.shape[1]]
    file = io.BytesIO()
    Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return Image.open(file).convert("RGB")


def hard_sheet(seed: int, longest: int = 3508) -> HardSheet:
    """Return the sheet of this seed, with no side of over ``longest`` pixels."""
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(list(KINDS)))
    shortest, greatest, most = KINDS[kind]
    sizes = [size for size in _SIZES if max(size) <= longest]
    size = sizes[rng.integers(len(sizes))]
    least = 130 if kind == "needle" else 12  # pixels, so that a specimen is two wide
    length = max(least, max(size) * np.exp(rng.uniform(np.log(shortest), np.log(greatest))))
    count = round(np.exp(rng.uniform(0, np.log(most))))
    count = count + 5 if most > 100 else count
    ground = GROUNDS[rng.integers(len(GROUNDS))]
    colours = rng.permutation([colour for colour in COLOURS if _stands_out(colour, ground)])
    canvas = _Canvas(size, ground, rng)

    tight = kind != "needle" and rng.random() < 0.12
    chances = {"shadows": 0.35, "off-types": 0.4, "uneven light": 0.5, "punch holes": 0.1}
    chances |= dict.fromkeys(("ruler", "label", "tape", "writing", "coin"), 0.2)
    tags = ["tight frame"] if tight else [tag for tag in chances if rng.random() < chances[tag]]
    if tight:
        count = 1
        length = 0.6 * min(size)
    for name in ("punch holes", "ruler", "label", "tape", "writing", "coin"):
        if name in tags:
            _add_clutter(canvas, name, ground, length)

    form = rng.random(3)
    specimens = []
    for number in range(count):
        is_off = "off-types" in tags and number > 0 and rng.random() < 0.3
        own = length * rng.uniform(0.9, 1.1) * (rng.uniform(0.65, 1.35) if is_off else 1)
        points = own * outline(kind, rng.random(3) if is_off else form, rng)
        points = canvas.place(points, gap=max(4, max(size) // 250))
        if points is not None:
            colour = colours[rng.integers(len(colours)) if is_off else 0]
            specimens.append((points, colour * rng.uniform(0.94, 1.06)))
    if "shadows" in tags and specimens:
        width = np.sqrt(_coverage(specimens[0][0], 0)[2].sum()) / (4 if length > 200 else 1)
        offset = min(0.012 * canvas.side, 0.25 * width) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        blur = max(0.8, abs(offset) * rng.uniform(0.2, 0.7))
        depth = rng.uniform(0.15, 0.35)
        for points, _ in specimens:
            canvas.shade(points, offset, blur, depth)
    masks = [canvas.paint(points, colour, mottle=0.04) for points, colour in specimens]

    pixels = canvas.pixels
    if tight:
        left, top, mask = masks[0]
        margin = min(int(rng.choice([0, 2, 10])), left, top)
        pixels = pixels[top - margin :, left - margin :]
        pixels = pixels[: mask.shape[0] + 2 * margin, : mask.shape[1] + 2 * margin]
        masks = [Mask(margin, margin, mask)]
    fall = 0.35 if "uneven light" in tags else 0
    return HardSheet(_photographed(pixels, rng, fall), masks, [kind, *tags])
