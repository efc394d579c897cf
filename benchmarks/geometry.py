"""What have GAEor's warp, polar head and transfer learned?

It takes the recipes and options of ``benchmarks.accuracy``, and shares its runs. Each figure is the
mean over the runs, before and after training, on some of their test images.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.logging import MMLogger
from mmpretrain.structures import DataSample
from PIL import Image
from torch import Tensor

from benchmarks.folds import set_name
from benchmarks.runs import Run
from benchmarks.study import parse_study, run_all, run_command
from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.leaves.finding import Picture, find_leaves
from gaeor_mm.models import GAEor, PolarHead
from gaeor_mm.models.heads.polar import find_pattern, polar_targets
from gaeor_mm.models.losses.geometry import angle_loss, distance_loss, transfer_loss
from gaeor_mm.models.necks.sda import displacement, sample
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.weights.model_file import Model, attach_card, build_model

ON_LEAF = 0.25  # of a cell's area
BATCH = 12  # training images, for the gradients
IMAGES = 48  # test images, for the rest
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
    "gap": ("Transfer, over another image's", "{:.2f}"),
    "chance": ("Same image twice, over the transfer", "{:.2f}"),
    "spread": ("Spread of the features", "{:.2f}"),
    "polar": ("Polar gradient", "{:.1%}"),
    "transfer": ("Transfer's gradient", "{:.1%}"),
}


def leaf_mask(pixels: np.ndarray) -> Tensor:
    """(H, W, 3) RGB pixels to a (1, 1, H, W) map of ones on the leaves that the finder outlines."""
    image = Image.fromarray(pixels)
    picture = Picture(image, image.size)
    found = find_leaves(picture)
    hulls = found.hulls(picture.reduced(found.factor).shape[:2])
    mask = np.array(Image.fromarray(hulls).resize(image.size))
    return torch.from_numpy(mask).float()[None, None]


def share_kept(leaf: Tensor, grid: Tensor) -> Tensor:
    """How much of the leaf's area the warped image still shows."""
    ones = torch.ones_like(leaf, requires_grad=True)
    with torch.enable_grad():
        (read,) = torch.autograd.grad(sample(ones, grid).sum(), ones)
    # Where the warp shrinks, it steps over some pixels.
    shown = F.max_pool2d(read, 3, stride=1, padding=1) > 0
    return (leaf * shown).sum() / leaf.sum()


def polar_errors(head: PolarHead, details: Tensor, inputs: Tensor) -> dict[str, float]:
    """Return Eqs. 9 and 10 as shares of what the best constant answer gets."""
    anchor, selected = find_pattern(details, inputs, head.strength)
    rho, theta = polar_targets(details, anchor)
    angled = selected & (rho > 0) if head.circular else selected

    def errors(said: Tensor) -> Tensor:
        distance = distance_loss(said[..., :1], rho[..., None], selected)
        return torch.stack([distance, angle_loss(said[..., 1], theta, angled, head.circular)])

    said = head(details, anchor)
    constants = [errors(torch.full_like(said, value)) for value in np.linspace(0, 1, 101)]
    return dict(
        zip(("distance", "angle"), (errors(said) / torch.stack(constants).amin(0)).tolist())
    )


@torch.no_grad()
def on_test_images(model: Model, pictures: np.ndarray, leaves: Tensor) -> dict[str, float]:
    """Return the figures of (B, H, W, 3) pictures with (B, 1, H, W) masks of their leaves."""
    inputs = TorchPredictor(model).inputs(pictures)
    maps = model.backbone(inputs)
    pooled = maps[-1].mean(dim=(2, 3))
    # It would fall to 0 if the transfer made all images alike.
    figures = {"spread": (pooled - pooled.mean(dim=0)).norm(dim=1).mean()}
    if model.sda is not None:
        inputs, _, grid = model.amplify(inputs, maps, model.head(model.neck(maps)).argmax(1))
        warped = sample(leaves, grid)
        figures["moved"] = displacement(grid)
        figures["kept"] = share_kept(leaves, grid)
        figures["area"] = warped.sum() / leaves.sum()
        leaves = warped
    head = model.polar_head
    if head is not None:
        details = model.projection_head(model.backbone(inputs)[-1])
        gaps = torch.cdist(details.mean(dim=(2, 3)), pooled)
        figures["gap"] = gaps.diagonal().mean() / gaps[~torch.eye(len(gaps)).bool()].mean()
        details = model.rectify(details)
        on_leaf = F.adaptive_avg_pool2d(leaves, details.shape[2:]).flatten(1) > ON_LEAF
        anchor, selected = find_pattern(details, inputs, head.strength)
        figures["cells"] = on_leaf.float().mean()
        figures["anchors"] = on_leaf.take_along_dim(anchor[:, None], dim=1).float().mean()
        figures["selected"] = on_leaf[selected].float().mean()
        if head.coordinates == "polar":
            figures |= polar_errors(head, details, inputs)
    return {name: float(value) for name, value in figures.items()}


def some(samples: Sequence[Sample], count: int) -> list[Sample]:
    return [samples[place] for place in np.random.default_rng(0).permutation(len(samples))[:count]]


def pictures_of(model: Model, samples: Sequence[Sample]) -> np.ndarray:
    predictor = TorchPredictor(model)
    return np.stack([predictor.leaves_in(s.path)[0].pixels for s in samples])


def in_training(model: Model, batch: Sequence[Sample]) -> dict[str, float]:
    """Return the norms of Eq. 12's and 13's gradients on the backbone, over the sum of all terms'.

    They are taken without augmentation and with drop path, as is the distance between two passes
    of one image.
    """
    inputs = TorchPredictor(model).inputs(pictures_of(model, batch))
    labels = [DataSample().set_gt_label(model.card.classes.index(s.label)) for s in batch]
    model.train()
    losses = model.loss(inputs, labels)
    with torch.no_grad():
        chance = transfer_loss(
            model.first_pass(inputs)[-1], model.backbone(inputs)[-1], model.gat_scaled
        )
    model.eval()
    weights = [weight for weight in model.backbone.parameters() if weight.requires_grad]
    norms = defaultdict(float)
    for name in (name for name in losses if name.startswith("loss_")):
        found = torch.autograd.grad(losses[name], weights, retain_graph=True, allow_unused=True)
        norms[name] = sum(float(part.square().sum()) for part in found if part is not None) ** 0.5
    total = sum(norms.values())
    polar = norms["loss_dis"] + norms["loss_ang"]
    figures = {"polar": polar / total, "transfer": norms["loss_gat"] / total}
    if losses.get("loss_gat") and (model.sda is not None or not model.shared_masks):
        figures["chance"] = float(model.loss_weights["gat"] * chance / losses["loss_gat"].detach())
    return figures


def before_and_after(run: Run) -> list[dict[str, float]]:
    trained = apis.load_model(run.folder / "model.safetensors")
    if not isinstance(trained, GAEor):
        raise InputError(f"{run.folder}: is not a run of GAEor")
    torch.manual_seed(0)
    fresh = build_model(apis.load_config(next(run.folder.glob("*.py"))).model)
    fresh.init_weights()
    catalog = with_split(read_catalog(run.data))
    pictures = pictures_of(trained, some(catalog.split(catalog.scored_split), IMAGES))
    leaves = torch.cat([leaf_mask(pixels) for pixels in pictures])
    batch = some(catalog.training, BATCH)
    return [
        on_test_images(model, pictures, leaves) | in_training(model, batch)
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
    done = run_all(args, [recipe for _, recipe in args.recipes], needs_model=True)
    rows = [["Recipe", "Data", *(title for title, _ in FIGURES.values())]]
    for data in args.data:
        for name, recipe in args.recipes:
            runs = [
                before_and_after(run) for seed in args.seeds for run in done[recipe, data, seed]
            ]
            rows.append([name, set_name(data), *(cell(figure, runs) for figure in FIGURES)])
    print_table(rows, args.format)


if __name__ == "__main__":
    run_command(main)
