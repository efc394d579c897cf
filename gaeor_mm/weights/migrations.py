"""The cards of earlier formats, rewritten in today's. Earlier defaults live here alone."""

from typing import Any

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


def _from_format_2(data: CardData) -> CardData:
    return data


def migrated(data: CardData) -> CardData:
    """Return a card of any format up to ``FORMAT`` as that format has it."""
    if data["format"] < 2:
        data = _from_format_1(data)
    if data["format"] < 3:
        data = _from_format_2(data)
    return data
