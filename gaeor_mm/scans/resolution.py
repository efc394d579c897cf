"""What an image file states of its resolution, whatever its format."""

from contextlib import suppress

from PIL import ExifTags, Image

from gaeor_mm.leaves.scale import Dpi, Scale, Statement, stated_scale
from gaeor_mm.scans.exif import exif_entry
from gaeor_mm.scans.images import full_size

_TAG = ExifTags.Base
_EXPOSURE = (_TAG.ExposureTime, _TAG.FNumber, _TAG.FocalLength, _TAG.ApertureValue, _TAG.LensModel)
_PER_INCH = {None: 1.0, 2: 1.0, 3: 2.54}  # by EXIF's code for a unit


def _exif_dpi(image: Image.Image) -> Dpi | None:
    """Return EXIF's resolution, across and down the upright picture."""
    with suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        factor = _PER_INCH[exif_entry(image, _TAG.ResolutionUnit)]  # type: ignore[index]
        entries = (exif_entry(image, tag) for tag in (_TAG.XResolution, _TAG.YResolution))
        across, down = (factor * float(entry) for entry in entries)  # type: ignore[arg-type]
        return (down, across) if image.info.get("sideways") else (across, down)
    return None


def _text(image: Image.Image, *tags: int) -> str:
    entries = (exif_entry(image, tag) for tag in tags)
    return " ".join(entry for entry in entries if isinstance(entry, str))


def scale_of(image: Image.Image) -> Scale:
    """Return the scale of a picture from ``opened``, at its full size."""
    header = image.info.get("dpi")
    exif = _exif_dpi(image)
    if header and exif and header[0] == header[1] and header[0] in exif:
        header = None  # Pillow fills a JPEG's in from one half of the EXIF.
    stated = [(float(dpi[0]), float(dpi[1])) for dpi in (header, exif) if dpi]
    sides = (_TAG.ExifImageWidth, _TAG.ExifImageHeight)
    size = {exif_entry(image, tag, ExifTags.IFD.Exif) for tag in sides}
    statement = Statement(
        stated,
        exposed=any(exif_entry(image, tag, ExifTags.IFD.Exif) for tag in _EXPOSURE),
        device=_text(image, _TAG.Make, _TAG.Model),
        program=_text(image, _TAG.Software),
        resized=all(isinstance(n, int) and n for n in size) and size != set(full_size(image)),
        calibrated=bool(image.info.get("calibrated")),
    )
    return stated_scale(statement)
