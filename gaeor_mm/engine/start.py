"""The weights that a run starts from: to resume, to fine-tune, or to test."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, dist
from mmengine.logging import print_log
from torch import nn

from gaeor_mm.data.catalog import Sample
from gaeor_mm.engine.checkpoints import last_checkpoint
from gaeor_mm.engine.ranks import across_ranks
from gaeor_mm.errors import InputError, listing
from gaeor_mm.inference.features import extract
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.solving import enough_views, number, solve
from gaeor_mm.models.calibration import best_scale, cross_validate
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.layouts import classifier_state
from gaeor_mm.weights.model_file import attach_card, load_tensors, require_safe
from gaeor_mm.weights.stored import Stored, read_stored


def read_start(cfg: Config) -> Stored | None:
    path = cfg.get("load_from")
    if cfg.get("resume") and path is None:
        path = last_checkpoint(Path(cfg.work_dir))
    if path is None:
        return None
    stored = read_stored(path)
    if cfg.get("resume") and "optimizer" not in stored.checkpoint:
        raise InputError(
            f"{path}: has no optimiser state, so a run cannot resume from it; to start a new run "
            f"from its weights, give --cfg-options load_from={path}"
        )
    return stored


def stored_classes(stored: Stored) -> tuple[str, ...] | None:
    if stored.has_card:
        return stored.card.classes
    names = stored.checkpoint["meta"].get("dataset_meta", {}).get("classes")
    return tuple(map(str, names)) if names else None


def adopt_card(cfg: Config, stored: Stored) -> None:
    """Test a model as it was trained: with its own architecture and preprocessing."""
    card: ModelCard = stored.card
    require_safe(card, stored.path)
    cfg.model = card.model
    cfg.test_dataloader.dataset.pipeline = [{**card.pipeline[0], "cache": True}, *card.pipeline[1:]]


def load_start(model: nn.Module, stored: Stored, classes: tuple[str, ...], purpose: str) -> None:
    """Load weights in order to ``"resume"``, ``"test"`` or ``"fine-tune"``."""
    tensors = classifier_state(dict(stored.checkpoint["state_dict"]))
    theirs = stored_classes(stored) or classes
    if theirs != classes:
        if purpose != "fine-tune":
            differing = listing(sorted(set(theirs) ^ set(classes))) or "their order"
            raise InputError(f"{stored.path}: its classes differ from the data's in {differing}")
        # The head keeps what it knows of the classes that it shares with the data.
        rows, own = {name: row for row, name in enumerate(theirs)}, model.state_dict()
        for key in [key for key in tensors if key.startswith("head.")]:
            old = tensors.pop(key)
            if key.startswith("head.fc.") and key in own and own[key].shape[1:] == old.shape[1:]:
                tensors[key] = own[key].cpu().clone()
                for row, name in enumerate(classes):
                    if name in rows:
                        tensors[key][row] = old[rows[name]]
    needed = {"resume": "", "test": ("backbone.", "neck.", "head."), "fine-tune": "backbone."}
    fresh = load_tensors(model, tensors, stored.path, needed[purpose])
    untouched = f", but for {listing(fresh)}" if fresh else ""
    print_log(f"Loaded the weights from {stored.path}{untouched}", "current")


def solve_start(model: Any, card: ModelCard, samples: Sequence[Sample]) -> None:
    """Start a ``StagePooling`` neck and its head from the closed form of ``gaeor fit``."""
    views = enough_views(len(samples), len(card.classes))
    predictor, paths = TorchPredictor(attach_card(model, card)), [s.path for s in samples]
    features = torch.stack(across_ranks(lambda own: extract(predictor, own, views), paths))
    labels, groups = number(samples, card.classes)
    held = cross_validate(features, labels, groups, len(card.classes))
    # Not raised by ``as_if_complete``, since training goes on to make the model surer.
    solve(model, features, labels, best_scale(held.cosines, held.labels))
    for parameter in (*model.neck.parameters(), *model.head.parameters()):
        dist.broadcast(parameter.data)  # Unlike processors would round differently.
    print_log("Solved the head in closed form, to start from", "current")
