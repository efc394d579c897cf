"""The cards of earlier formats, rewritten in today's. Earlier defaults live here alone."""

import base64
from typing import Any

import numpy as np

from gaeor_mm.weights.gaeor_defaults import with_earlier_defaults

FORMAT = 3
CardData = dict[str, Any]  # a card's JSON


def _from_format_1(data: CardData) -> CardData:
    """Format 1 does not say which pictures changed the backbone, so all are taken to have."""
    model = data["model"]
    fitted = "loss" not in model["head"] and (model.get("neck") or {}).get("type") == "StagePooling"
    return {
        **data,
        "made_by": "fit" if fitted else "train",
        "tuned_on": {"fingerprints": "", "digests": data["trained_on"]},
        "fitted_on": {"fingerprints": "", "digests": ""},
        "out_of_fold": "",
        "fold_notes": [],
        "calibration": None,
    }


def _plain_backbone(backbone: CardData) -> CardData:
    """Name the ConvNeXt that runs without MMPretrain, which has the same tensors and outputs."""
    if backbone == {"type": "TappedConvNeXt", "arch": "tiny", "every": 3}:
        return {"type": "PlainConvNeXt", "taps": [2, 5, 8, 11, 14, 17]}
    return backbone


def _from_format_2(data: CardData) -> CardData:
    model = with_earlier_defaults(data["model"])
    if data["made_by"] != "train":
        model = {**model, "backbone": _plain_backbone(model["backbone"])}
    # Each row of seven numbers gains that of its image.
    rows = np.frombuffer(base64.b64decode(data["out_of_fold"]), "<i4").reshape(-1, 7)
    rows = np.column_stack([np.arange(len(rows)), rows]).astype("<i4")
    added: CardData = {"release": "", "pretrained": [], "criteria": None}
    return {
        **data,
        **added,
        "model": model,
        "out_of_fold": base64.b64encode(rows.tobytes()).decode(),
    }


def migrated(data: CardData) -> CardData:
    """Return a card of any format up to ``FORMAT`` as that format has it."""
    if data["format"] < 2:
        data = _from_format_1(data)
    if data["format"] < 3:
        data = _from_format_2(data)
    return data
