"""What a model knows, how well it does, and how it was made."""

from collections import Counter, defaultdict
from typing import NamedTuple

from gaeor_mm.evaluation.scores import outcome_of, summarise
from gaeor_mm.inference.opening import ModelSource, open_model
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.weights.card import ConfigDict, ModelCard

_NETWORKS = {
    "PlainConvNeXt": "ConvNeXt-T (Liu et al., 2022)",
    "MapConvNeXt": "ConvNeXt (Liu et al., 2022)",
    "TappedConvNeXt": "ConvNeXt (Liu et al., 2022)",
    "PlainDinov2": "DINOv2-S (Oquab et al., 2023)",
    "FusedSwin": "Swin Transformer (Liu et al., 2021)",
    "FusedViT": "Vision Transformer (Dosovitskiy et al., 2021)",
}


class ClassInfo(NamedTuple):
    """One class of a model. What the model's file doesn't say is ``None``."""

    name: str
    images: int | None = None  # that it was learned from
    leaves: int | None = None
    groups: int | None = None  # 0 if the data named none
    top1: float | None = None  # in percent, cross-validated


class Info(NamedTuple):
    """What a model's file says of it."""

    made_by: str  # "fit", "add", "edit" or "train"
    classes: list[ClassInfo]
    scores: dict[str, float]  # cross-validated, under the names that ``fit`` returns; or empty
    notes: list[str]  # on the scores
    methods: str  # a paragraph for a paper
    rates: list[str]  # what it can confirm, and what each word of trust means on it


def _classes(predictor: Predictor) -> list[ClassInfo]:
    card = predictor.card
    if not card.is_collection:
        return [ClassInfo(name) for name in card.classes]
    leaves: Counter[str] = Counter()
    groups: dict[str, set[str]] = defaultdict(set)
    if gallery := predictor.gallery:
        for sample, count in zip(gallery.samples, gallery.leaf_counts.tolist()):
            leaves[sample.label] += count
            groups[sample.label] |= {sample.group} - {""}
    found = []
    for label, name in enumerate(card.classes):
        rows = card.out_of_fold[card.out_of_fold["label"] == label]
        ranks = rows["rank"][rows["rank"] >= 0]
        top1 = 100 * float((ranks == 0).mean()) if len(ranks) else None
        own = ClassInfo(name, len(set(rows["image"][rows["predicted"] >= 0])), top1=top1)
        found.append(
            own._replace(leaves=leaves[name], groups=len(groups[name])) if gallery else own
        )
    return found


def _network(backbone: ConfigDict) -> str:
    if members := backbone.get("members"):
        return " and ".join(map(_network, members))
    return _NETWORKS.get(backbone["type"]) or backbone.get("model_name") or backbone["type"]


def _methods(card: ModelCard, classes: list[ClassInfo], scores: dict[str, float]) -> str:
    steps = card.preprocess
    size = f" at {side} × {side} pixels" if (side := steps.crop or steps.size) else ""
    if steps.leaves:
        seen = f"Each specimen was cut out of its image, stood upright on white and read{size}."
    else:
        seen = f"Each image was read whole{size}."
    network = _network(card.model["backbone"])
    start = f"Images were assigned to {len(classes)} classes with gaeor_mm {card.release}".strip()
    if not card.is_collection:
        done = "fitted to" if card.made_by == "fit" else "trained on"
        count = len(card.tuned_on.fingerprints) + len(card.tuned_on.digests)
        return (
            f"{start}. {seen} A {card.model['type']} model on {network} was {done} {count} images."
        )

    tuned = len(card.tuned_on.fingerprints) or card.tuned_on.digests
    source = f" with weights from {' and '.join(card.pretrained)}" if card.pretrained else ""
    views = card.model["views"]
    averaged = f", and averaged over {views} mirrored or turned views" if views > 1 else ""
    units = "specimens" if card.within_sheets else "images"
    relit = " and under a simulated change of light" if card.release else ""
    sentences = [
        f"{start}, from {sum(own.images or 0 for own in classes)} reference images.",
        seen,
        f"Features were taken from a {'fine-tuned' if tuned else 'frozen'} {network}{source}"
        f"{averaged}.",
        f"They were whitened by their shrunk covariance within classes{relit}, and an image was "
        "given the class whose mean had the highest cosine similarity to it.",
    ]
    if scores:
        sentences.append(
            f"In cross-validation on {scores['images']:.0f} {units}, the first choice was right "
            f"for {scores['top1']:.1f}% (95% Wilson interval {scores['top1_low']:.1f} to "
            f"{scores['top1_high']:.1f})."
        )
    sentences += [f"{note[0].upper()}{note[1:]}." for note in card.fold_notes]
    if card.calibration:
        sentences.append("The probabilities were calibrated on the same folds.")
    return " ".join(sentences)


def info(model: ModelSource) -> Info:
    """Return a model's classes and counts, its scores, and a paragraph for a methods section.

    Args:
        model: A model file, a checkpoint, an ONNX export, or a model from ``load_model``.
    """
    predictor = open_model(model, "cpu")
    card = predictor.card
    outcomes = [outcome_of(row) for row in card.out_of_fold if row["rank"] >= 0]
    scores = summarise(outcomes) if outcomes else {}
    notes = list(card.fold_notes)
    if not card.is_collection:
        notes.append("this model keeps no score or counts; `gaeor report` scores it on your data")
    classes = _classes(predictor)
    rates = predictor.criteria.sentences() if predictor.criteria else []
    return Info(card.made_by, classes, scores, notes, _methods(card, classes, scores), rates)
