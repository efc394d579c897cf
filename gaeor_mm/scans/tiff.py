"""The TIFFs of scanners and ImageJ, which hold more kinds of picture than Pillow reads right."""

from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from gaeor_mm.scans.exif import ORIENTATION, SIDEWAYS, upright

_GREY, _INVERTED_GREY, _RGB, _CMYK, _LAB = 1, 0, 2, 5, 8  # TIFF's photometric interpretations
_MODES = {(_GREY, 1): "L", (_GREY, 2): "LA", (_GREY, 3): "RGB", (_RGB, 3): "RGB", (_RGB, 4): "RGBA"}
_MODES |= {(_CMYK, 4): "CMYK", (_LAB, 3): "LAB"}
_NAMING = (0x010F, 0x0110, 0x0131)  # the tags Make, Model and Software
_EXPOSURE = ("ExposureTime", "FNumber", "FocalLength")  # A camera notes these, and a scanner none.
# How many make an inch, by TIFF's code for a unit or ImageJ's name for it.
_UNITS: dict[object, float] = {2: 1, "inch": 1, 3: 2.54, "cm": 2.54, 4: 25.4, "mm": 25.4}
_UNITS |= dict.fromkeys((5, "um", "micron", "\\u00B5m"), 25400)
NEARLY_BLACK = (
    "it is nearly black, as when 12 bits are stored in 16 and the file doesn't say so; save it "
    "with 8 bits, or with its full range"
)


def _number(value: Any) -> float | None:
    """Return a tag's number or fraction, if it is a positive one that EXIF can hold."""
    try:
        number = value[0] / value[1] if isinstance(value, tuple) else float(value)
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return None
    return number if 0 < number < 2**31 else None


class Tiff:
    """The one full-size picture in a file, whatever previews lie before it."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile

        self.file, self.tiff = file, tifffile.TiffFile(file)
        pages = [page.aspage() for page in self.tiff.pages]
        if not pages:
            raise ValueError("it holds no picture")
        largest = max(page.imagewidth * page.imagelength for page in pages)
        # A preview is marked as one or, from some scanners, is merely far smaller.
        self.pages: list[Any] = [
            page
            for page in pages
            if len(pages) == 1
            or not (
                page.is_reduced or page.is_mask or 16 * page.imagewidth * page.imagelength < largest
            )
        ] or pages[:1]
        self.imagej = self.tiff.imagej_metadata or {}
        if len(self.pages) > 1 and not len(self.pages) == self.imagej.get("channels") == 3:
            raise ValueError(f"it has {len(self.pages)} pages; save each as a file of its own")
        self.page = self.pages[0]
        self.size = self.page.imagewidth, self.page.imagelength
        self.bytes_a_pixel = len(self.pages) * self.page.nbytes // largest

    def _white(self, values: np.ndarray) -> float:
        """Return the value that stands for white."""
        peak, bits = values.max(), self.page.bitspersample
        if values.dtype.kind == "f" or bits > 16:
            white = 1 if values.dtype.kind == "f" else 65535
            if not (values.min() >= 0 and peak <= white):
                raise ValueError("its 32-bit values have no known white; save it with 8 or 16 bits")
            return white
        if bits < 16 or peak >= 2**14:
            return 2**bits - 1
        stated = np.max(self.page.tags.valueof("MaxSampleValue", 0))
        if peak <= stated and stated in (1023, 4095, 16383):
            return int(stated)
        shown = max(self.imagej.get("Ranges") or [self.imagej.get("max", 0)])
        if peak < 2**12 and 0 < shown < 2**14:
            return shown
        if 0 < peak < 2**12:
            raise ValueError(NEARLY_BLACK)
        return 65535

    def _eight_bits(self, values: np.ndarray) -> np.ndarray:
        if (
            self.page.photometric == _LAB
        ):  # Its colour channels are signed, and keep their sign bit.
            return (values.view(np.uint16) >> 8).astype(np.uint8)
        white, result = self._white(values), np.empty(values.shape, np.uint8)
        for top in range(0, len(values), 256):  # in strips, to hold no second deep copy
            strip = values[top : top + 256]
            scaled = strip >> 8 if white == 65535 else np.round(strip * np.float32(255 / white))
            result[top : top + 256] = scaled.clip(0, 255)
        return result

    def _dpi(self) -> tuple[float, float] | None:
        """Return the resolution along the stored rows and columns, if it has a known unit."""
        tags = self.page.tags
        unit = self.imagej.get("unit") or tags.valueof("ResolutionUnit", 2)
        across, down = (_number(tags.valueof(f"{axis}Resolution")) for axis in "XY")
        if not (across and down and unit in _UNITS):
            return None
        return across * _UNITS[unit], down * _UNITS[unit]

    def _exif(self, dpi: tuple[float, float] | None) -> bytes:
        """Return what made the picture, and its resolution, as other formats hold them."""
        exif = Image.Exif()
        for tag in _NAMING:
            if isinstance(name := self.page.tags.valueof(tag), str):
                exif[tag] = name
        if dpi:
            exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = dpi
            exif[ExifTags.Base.ResolutionUnit] = 2
        camera = self.page.tags.valueof("ExifTag")
        if isinstance(camera, dict):
            entries = {ExifTags.Base[name]: _number(camera.get(name)) for name in _EXPOSURE}
            exif[ExifTags.IFD.Exif] = {tag: value for tag, value in entries.items() if value}
        return exif.tobytes()

    def decode(self) -> Image.Image:
        """Return the picture upright, with its profile, resolution and maker in its ``info``."""
        orientation = self.page.tags.valueof(ORIENTATION, 1)
        if len(self.pages) == 1 and self.page.bitspersample in (1, 2, 4, 8):
            self.file.seek(0)
            image: Image.Image = Image.open(self.file, formats=["TIFF"])
            image.seek(self.page.index)
            image.load()  # Pillow turns a TIFF as it loads.
        else:
            image = upright(self._deep(), orientation)
        dpi = self._dpi()
        image.info.pop("dpi", None)
        if dpi:
            image.info["dpi"] = dpi[::-1] if orientation in SIDEWAYS else dpi
        image.info["calibrated"] = self.imagej.get("unit", "inch") != "inch"
        image.info["exif"] = self._exif(image.info.get("dpi"))
        image.info.pop("xmp", None)  # It may repeat the orientation.
        return image

    def _deep(self) -> Image.Image:
        page = self.page
        planes = [each.asarray() for each in self.pages]
        values = np.dstack(planes) if len(planes) > 1 else np.atleast_3d(planes[0])
        if page.axes == "SYX":
            values = np.moveaxis(values, 0, 2)
        if page.extrasamples and not any(page.extrasamples):  # infrared, say, and not opacity
            values = values[..., : -len(page.extrasamples)]
        kind = _GREY if page.photometric == _INVERTED_GREY else page.photometric
        if (mode := _MODES.get((kind, values.shape[2]))) is None:
            raise ValueError(f"it has {values.shape[2]} channels of no known kind; save it as RGB")
        pixels = self._eight_bits(values)
        if page.photometric == _INVERTED_GREY:
            pixels[..., 0] = 255 - pixels[..., 0]
        image = Image.frombytes(mode, self.size, pixels.data)
        image.info["icc_profile"] = page.iccprofile
        return image
