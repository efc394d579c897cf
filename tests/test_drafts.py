"""Large JPEGs, decoded no larger than is needed."""

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from gaeor_mm.scans import fingerprints
from gaeor_mm.scans.generated import cultivar_forms, draw_leaf
from gaeor_mm.scans.images import DRAFT_SIDE, opened
from gaeor_mm.scans.preprocess import Preprocess


def photo(path, leaf_side, orientation=1):
    rng, sheet = np.random.default_rng(0), Image.new("RGB", (2803, 2101), (246, 246, 242))
    sheet.paste(draw_leaf(cultivar_forms(1, rng)[0], rng, 500).resize((leaf_side,) * 2), (700, 50))
    exif = Image.Exif()
    exif[274] = orientation
    sheet.save(path, quality=95, exif=exif)
    return str(path)


@pytest.fixture
def decoded(monkeypatch):
    """The width of each JPEG that is decoded."""
    widths, load_end = [], JpegImagePlugin.JpegImageFile.load_end
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile, "load_end", lambda i: widths.append(i.width) or load_end(i)
    )
    return widths


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("side", "widths"), [(2000, [701]), (900, [701, 1402]), (420, [701, 2803])]
)
def test_a_leaf_is_cut_as_at_full_size(side, widths, orientation, decoded, tmp_path):
    path = photo(tmp_path / "a.jpg", side, orientation)
    (draft,) = Preprocess(160, leaves=True, draft=True).load(path)
    own = fingerprints.fingerprint(path)
    assert decoded == widths
    (full,) = Preprocess(160, leaves=True).load(path)
    assert decoded[-1] == 2803 and np.abs(np.subtract(draft.box, full.box)).max() <= 20
    assert np.abs(draft.pixels.astype(int) - full.pixels).mean() < 4
    with opened(path, DRAFT_SIDE) as image:
        assert np.array_equal(own, fingerprints.fingerprint_of(image))


def test_a_whole_image_keeps_its_box_and_nearly_its_pixels(decoded, tmp_path):
    path = photo(tmp_path / "a.jpg", 2000, orientation=8)
    (draft,), (full,) = (Preprocess(224, draft=draft).load(path) for draft in (True, False))
    assert decoded == [701, 2803] and draft.box == full.box == (0, 0, 2101, 2803)
    assert np.abs(draft.pixels.astype(int) - full.pixels).mean() < 1


def test_a_card_that_does_not_ask_for_drafts_gets_none():
    assert not Preprocess.from_pipeline([{"type": "LoadScan", "size": 288, "leaves": True}]).draft
