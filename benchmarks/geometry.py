"""Does GAEor's warp magnify the leaf, do its cells lie on it, and has the polar head learned?

It scores a config's model before training, and a trained one, on the data's test images. The leaf
is taken to be the largest patch of saturated colour, which suits a plain background only.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.study import print_table
from gaeor_mm import apis
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.models.heads.polar import find_pattern, polar_targets
from gaeor_mm.models.losses.geometry import angle_loss, distance_loss
from gaeor_mm.models.necks.sda import displacement, sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.weights.model_file import attach_card, build_model


def leaf_mask(pixels: np.ndarray) -> Tensor:
    """(H, W, 3) RGB pixels to a (1, 1, H, W) map of ones on the leaf."""
    saturation = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)[..., 1]
    _, coloured = cv2.threshold(saturation, 0, 1, cv2.THRESH_OTSU)
    _, patches = cv2.connectedComponents(coloured)
    largest = 1 + np.bincount(patches.ravel(), minlength=2)[1:].argmax()
    return torch.from_numpy(patches == largest).float()[None, None]


@torch.no_grad()
def measure(model: Any, paths: list[str]) -> dict[str, float]:
    predictor, head = TorchPredictor(model), model.polar_head
    figures, distances = defaultdict(list), []
    for pixels in (predictor.views(path)[0].pixels for path in paths):
        inputs, leaf = predictor.inputs(pixels[None]), leaf_mask(pixels)
        maps = model.backbone(inputs)
        warped, _, grid = model.amplify(inputs, maps, model.head(model.neck(maps)).argmax(dim=1))
        details, warped_leaf = model.backbone(warped)[-1], sample(leaf, grid)
        on_leaf = F.adaptive_avg_pool2d(warped_leaf, details.shape[2:]).flatten(1) > 0.1
        anchor, selected = find_pattern(details, head.strength)
        rho, theta = polar_targets(details, anchor)
        losses = head.loss(details)
        distances.append((rho[..., None], selected))
        for name, value in {
            "Warp, mean pixels": displacement(grid),
            "Leaf area, warped over unwarped": warped_leaf.sum() / leaf.sum().clamp_min(1),
            "Cells on the leaf (chance)": on_leaf.float().mean(),
            "Anchors on the leaf": on_leaf[0, anchor].float(),
            "Selected cells on the leaf": on_leaf[selected].float().mean(),
            "Angle loss": losses["ang"],
            "Angle loss of a constant": angle_loss(0 * theta, theta, selected & (rho > 0)),
            "Distance loss": losses["dis"],
        }.items():
            figures[name].append(float(value))
    rho, selected = (torch.cat(parts) for parts in zip(*distances))
    constant = distance_loss(rho[selected].median(), rho, selected)
    means = {name: float(np.mean(values)) for name, values in figures.items()}
    return {**means, "Distance loss of the best constant": float(constant)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="names the weights that the model started from")
    parser.add_argument("model", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()

    torch.manual_seed(0)
    trained, cfg = apis.load_model(args.model), apis.load_config(args.config)
    backbone = {**trained.card.model["backbone"], "init_cfg": cfg.model.backbone.init_cfg}
    fresh = build_model({**trained.card.model, "backbone": backbone})
    fresh.init_weights()
    paths = [sample.path for sample in with_split(read_catalog(args.data)).split("test")]
    before, after = measure(attach_card(fresh, trained.card), paths), measure(trained, paths)
    rows = [[name, f"{before[name]:.3f}", f"{after[name]:.3f}"] for name in before]
    print_table([["", "Before training", "After"], *rows])


if __name__ == "__main__":
    main()
