"""Generated leaves, whose cultivars differ in outline and vein geometry but not in colour."""

import shutil
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_OVERSAMPLE = 2


@dataclass(frozen=True)
class Form:
    width: float  # half the blade's width, over its length
    widest: float  # how far along the midrib that is
    lobes: float  # the depth of the bays between the side veins' tips
    teeth: float  # the depth of the teeth on the margin
    veins: float  # pairs of side veins
    angle: float  # between a side vein and the midrib, in radians
    curve: float  # how far a side vein turns towards the tip
    stagger: float  # 0 for opposite veins, 0.5 for alternate ones


_LOW = np.array(astuple(Form(0.17, 0.28, -0.25, -0.06, 3, 0.55, 0.0, 0.0)))
_HIGH = np.array(astuple(Form(0.42, 0.66, 0.35, 0.14, 11, 1.35, 0.8, 0.5)))


def cultivar_forms(count: int, rng: np.random.Generator) -> np.ndarray:
    """Forms in the unit cube, which share out each trait's range evenly."""
    return np.stack([rng.permutation(count) + 0.5 for _ in _LOW], axis=1) / count


def _half_width(form: Form, along: np.ndarray) -> np.ndarray:
    along = along.clip(0, 1)
    blade = np.sin(np.pi * along ** (np.log(0.5) / np.log(form.widest))).clip(0) ** 0.85
    bays = max(form.lobes, 0) * np.sin(np.pi * along * round(form.veins / 2 + 1)) ** 2
    return form.width * blade * (1 - bays) * (1 - max(form.teeth, 0) * (along * 22 % 1))


def _side_vein(form: Form, start: float, rng: np.random.Generator) -> np.ndarray:
    """Points as across + i·along, from the midrib to just inside the margin."""
    angle = form.angle * (1 - form.curve * np.linspace(0, 1, 60)) + rng.normal(0, 0.03)
    points = 1j * start + np.cumsum(0.01 * (np.sin(angle) + 1j * np.cos(angle)))
    inside = np.cumprod(points.real < 0.93 * _half_width(form, points.imag)).astype(bool)
    return np.concatenate([[1j * start], points[inside]])


def draw_leaf(traits: np.ndarray, rng: np.random.Generator, size: int = 256) -> Image.Image:
    """One leaf of a cultivar, with its own growth, pose and colour."""
    form = Form(*(_LOW + (_HIGH - _LOW) * (traits + rng.normal(0, 0.025, len(traits)))))
    side = size * _OVERSAMPLE
    pose = rng.uniform(0.68, 0.78) * side * np.exp(1j * rng.normal(0, 0.12))
    centre = side * (0.5 + 0.48j + complex(*rng.normal(0, 0.012, 2)))
    bend = rng.normal(0, 0.08)

    def place(points: np.ndarray) -> list[tuple[float, float]]:
        points = centre - pose * (points + bend * (points.imag - 0.5) ** 2 - 0.5j)
        return list(zip(points.real, points.imag))

    green = np.array([70, 118, 52]) * rng.uniform(0.85, 1.15) + rng.normal(0, 6, 3)
    pale = tuple((green + np.array([75, 65, 50])).astype(int))
    image = Image.new("RGB", (side, side), (246, 246, 242))
    pen = ImageDraw.Draw(image)
    along = np.linspace(0, 1, 400)
    margin = _half_width(form, along) + 1j * along
    pen.polygon(place(np.concatenate([margin, -margin.conj()[::-1]])), tuple(green.astype(int)))
    pen.line(place(1j * np.linspace(-0.1, 0.97, 40)), pale, side // 100, "curve")
    pairs = round(form.veins)
    for pair in range(pairs):
        for mirrored in (False, True):
            vein = _side_vein(form, 0.06 + 0.8 * (pair + mirrored * form.stagger) / pairs, rng)
            pen.line(place(-vein.conj() if mirrored else vein), pale, side // 170, "curve")

    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8)).reduce(_OVERSAMPLE))
    grain = rng.normal(0, 2.5, (size, size, 1))
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


def generate_leaves(
    folder: Path,
    cultivars: int = 12,
    train: int = 3,
    test: int = 5,
    size: int = 256,
    seed: int = 0,
    spread: float = 1.0,
) -> Path:
    """Write ``train/`` and ``test/`` class folders, unless ``folder`` is already there.

    The cultivars take up the middle ``spread`` of each trait's range, so less makes them harder.
    """
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    forms = (1 - spread) / 2 + spread * cultivar_forms(cultivars, rng)
    scratch = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent))
    try:
        for index, traits in enumerate(forms, start=1):
            for number in range(train + test):
                split = "train" if number < train else "test"
                path = scratch / "leaves" / split / f"cultivar_{index:02}" / f"{number + 1}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                draw_leaf(traits, rng, size).save(path)
        (scratch / "leaves").rename(folder)
    except OSError:
        if not folder.exists():  # Otherwise another rank got there first, with the same leaves.
            raise
    finally:
        shutil.rmtree(scratch)
    return folder
