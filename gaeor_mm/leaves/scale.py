"""How large a picture's pixels are, where that is known. A wrong scale is worse than none."""

import math
import re
from typing import NamedTuple

from gaeor_mm.errors import InputError

MM_AN_INCH = 25.4
_NOMINAL = (72, 96, 120, 144, 168, 192, 216, 288)  # what editors and screenshots state
_LEAST_DPI = 50  # No scanner goes lower; programs write 1 or 25.4 for none.
_CAMERAS = re.compile(
    r"\b(apple|iphone|ipad|google|pixel|huawei|xiaomi|oneplus|oppo|vivo|motorola|galaxy|sm-\w+|"
    r"eos|powershot|ixus|nikon|sony|fujifilm|olympus|om digital|lumix|dmc-\w+|pentax|leica|gopro|"
    r"dji)\b",
    re.IGNORECASE,
)
_PHOTO_PROGRAMS = re.compile(r"lightroom|darktable|rawtherapee|camscanner", re.IGNORECASE)

Dpi = tuple[float, float]  # across and down the upright picture


class Statement(NamedTuple):
    """What a file says of its resolution, and of how it was made."""

    resolutions: list[Dpi]  # Its header and its EXIF may each state one.
    exposed: bool = False  # whether it notes an exposure or a lens, as only a camera does
    device: str = ""  # its make and model
    program: str = ""
    resized: bool = False  # whether it notes another size than it has
    calibrated: bool = False  # whether a user set the scale, as in ImageJ


class Scale(NamedTuple):
    dpi: Dpi | None
    source: str  # where it came from, or why there is none

    @property
    def unit(self) -> str:
        return "mm" if self.dpi else "px"

    @property
    def pixel(self) -> tuple[float, float]:
        """A pixel's width and height, in ``unit``."""
        if self.dpi is None:
            return 1.0, 1.0
        return MM_AN_INCH / self.dpi[0], MM_AN_INCH / self.dpi[1]


def _shown(dpi: Dpi) -> str:
    return " × ".join(dict.fromkeys(f"{round(value, 1):g}" for value in dpi)) + " dpi"


def _is_nominal(dpi: Dpi, exact: bool) -> bool:
    """Return whether it is a default, which whole dots per centimetre may have rounded."""
    slack = 0.0005 if exact else 0.025
    return any(math.isclose(dpi[0], nominal, rel_tol=slack) for nominal in _NOMINAL)


def given_scale(dpi: float) -> Scale:
    """Return the scale of a resolution that the user gives, which overrides any file's."""
    if not 0 < dpi < math.inf:
        raise InputError(f"--dpi must be a positive number of pixels an inch, not {dpi}")
    return Scale((dpi, dpi), f"{_shown((dpi, dpi))}, given as --dpi")


def stated_scale(statement: Statement) -> Scale:
    """Return the scale that a file's own statement gives, if that is a scanner's or a user's."""
    least = 0 if statement.calibrated else _LEAST_DPI * 0.99
    stated = [dpi for dpi in statement.resolutions if all(least < n < math.inf for n in dpi)]
    if not stated:
        return Scale(None, "none, as no resolution is stated")
    real = [dpi for dpi in stated if not _is_nominal(dpi, statement.calibrated)]
    dpi = (real or stated)[0]
    is_a_camera = _CAMERAS.search(statement.device) and "scan" not in statement.device.lower()
    is_a_photo = statement.exposed or is_a_camera or _PHOTO_PROGRAMS.search(statement.program)
    if is_a_photo and not statement.calibrated:
        return Scale(None, f"none, as a camera's {_shown(dpi)} is nominal")
    if not real:
        return Scale(None, f"none, as {_shown(dpi)} is an editor's default")
    if statement.resized:
        return Scale(None, f"none, as its size has changed since {_shown(dpi)} was stated")
    for other in real:
        if not all(math.isclose(*pair, rel_tol=0.01) for pair in zip(sorted(dpi), sorted(other))):
            return Scale(None, f"none, as it states both {_shown(dpi)} and {_shown(other)}")
    source = "set in ImageJ" if statement.calibrated else "stated in the file"
    return Scale(dpi, f"{_shown(dpi)}, {source}")
