"""The cards of earlier formats, rewritten in today's. Earlier defaults live here alone."""

from typing import Any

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
    return {**data, "model": model, "release": "", "pretrained": []}


def migrated(data: CardData) -> CardData:
    """Return a card of any format up to ``FORMAT`` as that format has it."""
    if data["format"] < 2:
        data = _from_format_1(data)
    if data["format"] < 3:
        data = _from_format_2(data)
    return data
