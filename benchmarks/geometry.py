"""Does GAEor's warp magnify the leaf, do its cells lie on it, and has the polar head learned?

It takes the recipes and options of ``benchmarks.accuracy``, and shares its runs. Each figure is the
mean over the runs, before and after training, on their test images.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.logging import MMLogger
from mmpretrain.structures import DataSample
from torch import Tensor

from benchmarks.folds import set_name
from benchmarks.study import Run, parse_study, run_all
from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.leaves.finding import find_leaves
from gaeor_mm.models.heads.polar import find_pattern, polar_targets
from gaeor_mm.models.losses.geometry import angle_loss, distance_loss
from gaeor_mm.models.necks.sda import displacement, sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.weights.model_file import Model, attach_card, build_model

ON_LEAF = 0.25  # of a cell's area
BATCH = 12
# Each figure's name and format.
FIGURES = {
    "moved": ("Warp, pixels", "{:.1f}"),
    "area": ("Leaf area", "{:.2f}×"),
    "kept": ("Leaf kept", "{:.0%}"),
    "cells": ("Cells on it", "{:.0%}"),
    "anchors": ("Anchors on it", "{:.0%}"),
    "selected": ("Selected on it", "{:.0%}"),
    "distance": ("Distance error", "{:.2f}"),
    "angle": ("Angle error", "{:.2f}"),
    "transfer": ("Transfer's gradient", "{:.0%}"),
}


def leaf_mask(pixels: np.ndarray) -> Tensor:
    """(H, W, 3) RGB pixels to a (1, 1, H, W) map of ones on the leaves that the finder outlines."""
    mask = np.zeros(pixels.shape[:2], np.uint8)
    for leaf in find_leaves(pixels).leaves:
        mask |= leaf.filled(mask.shape)
    return torch.from_numpy(mask).float()[None, None]


def share_kept(leaf: Tensor, grid: Tensor) -> Tensor:
    """How much of the leaf's area the warped image still shows."""
    ones = torch.ones_like(leaf, requires_grad=True)
    with torch.enable_grad():
        (read,) = torch.autograd.grad(sample(ones, grid).sum(), ones)
    # Where the warp shrinks, it steps over some pixels.
    shown = F.max_pool2d(read, 3, stride=1, padding=1) > 0
    return (leaf * shown).sum() / leaf.sum()


@torch.no_grad()
def on_test_images(model: Model, paths: Sequence[str]) -> dict[str, float]:
    """The errors are shares of those of the best constant answer."""
    predictor, head = TorchPredictor(model), model.polar_head
    each, distances = defaultdict(list), []
    for pixels in (predictor.leaves_in(path)[0].pixels for path in paths):
        inputs, leaf = predictor.inputs(pixels[None]), leaf_mask(pixels)
        if not leaf.any():
            continue
        if model.sda is not None:
            maps = model.backbone(inputs)
            inputs, _, grid = model.amplify(inputs, maps, model.head(model.neck(maps)).argmax(1))
            each["moved"].append(displacement(grid))
            each["kept"].append(share_kept(leaf, grid))
            area, leaf = leaf.sum(), sample(leaf, grid)
            each["area"].append(leaf.sum() / area)
        if head is None or head.coordinates != "polar":
            continue
        details = model.backbone(inputs)[-1]
        on_leaf = F.adaptive_avg_pool2d(leaf, details.shape[2:]).flatten(1) > ON_LEAF
        anchor, selected = find_pattern(details, inputs, head.strength)
        rho, theta = polar_targets(details, anchor)
        said, angled = head(details, anchor), selected & (rho > 0)
        distances.append((rho[..., None], selected))
        each["cells"].append(on_leaf.float().mean())
        each["anchors"].append(on_leaf[0, anchor[0]].float())
        each["selected"].append(on_leaf[selected].float().mean())
        each["distance"].append(distance_loss(said[..., :1], rho[..., None], selected))
        each["angle"].append(angle_loss(said[..., 1], theta, angled))
        each["constant"].append(angle_loss(0 * theta, theta, angled))

    figures = {name: float(torch.stack(values).mean()) for name, values in each.items()}
    if distances:
        rho, selected = (torch.cat(parts) for parts in zip(*distances))
        figures["distance"] /= float(distance_loss(rho[selected].median(), rho, selected))
        figures["angle"] /= figures.pop("constant")
    return figures


def transfers_share(model: Model, data: Path) -> float:
    """The norm of Eq. 13's gradient on the backbone, over the sum of every term's norm.

    It is taken on a batch of training images, without augmentation and with drop path.
    """
    samples, predictor = with_split(read_catalog(data)).training, TorchPredictor(model)
    batch = [samples[place] for place in np.random.default_rng(0).permutation(len(samples))[:BATCH]]
    inputs = predictor.inputs(np.stack([predictor.leaves_in(s.path)[0].pixels for s in batch]))
    labels = [DataSample().set_gt_label(model.card.classes.index(s.label)) for s in batch]
    model.train()
    losses, norms = model.loss(inputs, labels), {}
    model.eval()
    weights = [weight for weight in model.backbone.parameters() if weight.requires_grad]
    for name in (name for name in losses if name.startswith("loss_")):
        found = torch.autograd.grad(losses[name], weights, retain_graph=True, allow_unused=True)
        norms[name] = sum(float(part.square().sum()) for part in found if part is not None) ** 0.5
    return norms.get("loss_gat", 0) / sum(norms.values())


def before_and_after(run: Run) -> list[dict[str, float]]:
    trained = apis.load_model(run.folder / "model.safetensors")
    if trained.card.model["type"] != "GAEor":
        raise InputError(f"{run.folder}: is not a run of GAEor")
    torch.manual_seed(0)
    fresh = build_model(apis.load_config(next(run.folder.glob("*.py"))).model)
    fresh.init_weights()
    paths = [row["path"] for row in run.outcomes if row["label"]]
    return [
        {**on_test_images(model, paths), "transfer": transfers_share(model, run.data)}
        for model in (attach_card(fresh, trained.card), trained)
    ]


def cell(name: str, runs: Sequence[list[dict[str, float]]]) -> str:
    if name not in runs[0][0]:
        return ""
    means = (np.mean([figures[name] for figures in moment]) for moment in zip(*runs))
    return " → ".join(map(FIGURES[name][1].format, means))


def main(arguments: Sequence[str] | None = None) -> None:
    args = parse_study(argparse.ArgumentParser(description=__doc__), arguments)
    MMLogger.get_current_instance().setLevel("WARNING")  # It would list each weight as it starts.
    done, rows = run_all(args), [["Recipe", "Data", *(title for title, _ in FIGURES.values())]]
    for data in args.data:
        for name, recipe in args.recipes:
            runs = [
                before_and_after(run) for seed in args.seeds for run in done[recipe, data, seed]
            ]
            rows.append([name, set_name(data), *(cell(figure, runs) for figure in FIGURES)])
    print_table(rows, args.format)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
