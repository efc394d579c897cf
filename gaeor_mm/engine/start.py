"""The weights that a run starts from: to resume, to fine-tune, or to test."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mmengine.logging import print_log
from torch import nn

from gaeor_mm.errors import InputError, listing
from gaeor_mm.models.backbones.pretrained import StrictlyPretrained, strict_start
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.card import ConfigDict, ModelCard
from gaeor_mm.weights.layouts import State, classifier_state
from gaeor_mm.weights.loading import load_tensors
from gaeor_mm.weights.stored import read_stored


@dataclass(frozen=True)
class Start:
    """What a file says of itself. Its tensors are read when there is a model to take them."""

    path: Path
    card: ModelCard | None
    classes: tuple[str, ...] | None  # None if the file doesn't name them
    seed: int | None
    resumable: bool

    @classmethod
    def read(cls, path: PathLike) -> "Start":
        stored = read_stored(path)
        card, meta = stored.card if stored.has_card else None, stored.checkpoint["meta"]
        names = card.classes if card else meta.get("dataset_meta", {}).get("classes")
        classes = tuple(map(str, names)) if names else None
        return cls(stored.path, card, classes, meta.get("seed"), "optimizer" in stored.checkpoint)

    def require_classes(self, classes: tuple[str, ...]) -> None:
        if self.classes not in (None, classes):
            differing = listing(sorted({*(self.classes or ())} ^ {*classes})) or "their order"
            raise InputError(f"{self.path}: its classes differ from the data's in {differing}")


def without_pretrained(backbone: ConfigDict) -> ConfigDict:
    """Return a backbone's config without the weights that a start would replace anyway."""
    weights = ("init_cfg", "pretrained", "checkpoint_path")
    kept = {key: value for key, value in backbone.items() if key not in weights}
    if "members" in kept:
        kept["members"] = [without_pretrained(member) for member in kept["members"]]
    if "module" in kept:
        kept["module"] = without_pretrained(kept["module"])
    return kept


def strict_for_stock(backbone: nn.Module) -> ExitStack:
    """``strict_start`` for each part of a backbone that would not take it by itself."""
    stack = ExitStack()
    for part in backbone.modules():
        steps = getattr(part, "init_cfg", None) or []
        steps = [steps] if isinstance(steps, dict) else steps
        pretrained = any(step["type"] == "Pretrained" for step in steps)
        if pretrained and not isinstance(part, StrictlyPretrained):
            stack.enter_context(strict_start(part))
    return stack


def load_weights(model: nn.Module, tensors: State, path: Path, needed: tuple[str, ...]) -> None:
    fresh = load_tensors(model, classifier_state(tensors), path, needed)
    untouched = f", but for {listing(fresh)}" if fresh else ""
    print_log(f"Loaded the weights from {path}{untouched}", "current")


def for_classes(model: nn.Module, start: Start, classes: tuple[str, ...]) -> State:
    """A start's tensors, where the head keeps what it knows of the classes that the data shares."""
    tensors = read_stored(start.path).tensors
    if start.classes is None or start.classes == classes:
        return tensors
    rows, own = {name: row for row, name in enumerate(start.classes)}, model.state_dict()
    for key in [key for key in tensors if key.startswith("head.")]:
        old = tensors.pop(key)
        if key.startswith("head.fc.") and key in own and own[key].shape[1:] == old.shape[1:]:
            tensors[key] = own[key].cpu().clone()
            for row, name in enumerate(classes):
                if name in rows:
                    tensors[key][row] = old[rows[name]]
    return tensors
