"""Study ``gaeor fit``: its settings by cross-validation on training images, then test scores."""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.stats import mannwhitneyu
from torch import Tensor

from benchmarks.study import print_table
from gaeor_mm.evaluation.scores import outcome, summarise
from gaeor_mm.inference.extractors import BACKBONES, pretrained_extractor
from gaeor_mm.inference.features import extract
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.solving import number
from gaeor_mm.models.calibration import calibrate, cross_validate
from gaeor_mm.models.closed_form import SHRINKAGE, fit_discriminant
from gaeor_mm.models.necks.stage_pooling import pool_stages
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.memory import reuse_freed_memory


def unfamiliar_auroc(train: Tensor, labels: Tensor, test: Tensor, truths: Tensor) -> float:
    """How well the top cosine tells known classes from a withheld quarter, over all quarters."""
    classes, areas = int(labels.max()) + 1, []
    quarter = torch.randperm(classes, generator=torch.Generator().manual_seed(0)) % 4
    for withheld in range(4):
        kept, known = quarter[labels] != withheld, quarter[truths] != withheld
        top = fit_discriminant(train[kept], labels[kept], classes).cosines(test).amax(dim=1)
        areas.append(mannwhitneyu(top[known], top[~known])[0] / float(known.sum() * (~known).sum()))
    return float(np.mean(areas))


def study(data: Path, backbone: str) -> dict[str, str]:
    catalog, predictor = read_catalog(data), TorchPredictor(pretrained_extractor(backbone))
    known, held, classes = catalog.split("train"), catalog.split("test"), len(catalog.classes)
    train = extract(predictor, [sample.path for sample in known], 8)
    with torch.no_grad():  # in float32, as prediction is
        pictures = (predictor.inputs(predictor.prepare(sample.path)[None]) for sample in held)
        test = torch.cat([pool_stages(predictor.model.backbone(inputs)) for inputs in pictures])
    (labels, groups), truths = number(known, catalog.classes), number(held, catalog.classes)[0]

    def validated(features: Tensor, shrinkage: float = SHRINKAGE) -> str:
        cosines, wanted, *_ = cross_validate(features, labels, groups, classes, shrinkage)
        return f"{100 * (cosines.argmax(dim=1) == wanted).float().mean():.1f}"

    scale, floor = calibrate(cross_validate(train, labels, groups, classes))
    logits = scale * fit_discriminant(train, labels, classes).cosines(test)
    outcomes = list(map(outcome, logits.softmax(dim=1).numpy(), truths.tolist()))
    scores = summarise(outcomes)
    flagged = logits.amax(dim=1) < (floor or 0)
    last = predictor.model.backbone(predictor.inputs(predictor.prepare(known[0].path)[None]))[-1]
    return {
        "Cross-validated top-1": validated(train),
        "… with one view": validated(train[:, :1]),
        "… with four views": validated(train[:, :4]),
        "… with the last stage only": validated(train[..., -last.shape[1] :]),
        "… without whitening": validated(train, 1.0),
        "Test top-1": f"{scores['top1']:.1f}",
        "Test mean probability, %": f"{100 * np.mean([o.confidence for o in outcomes]):.1f}",
        "Test calibration error": f"{scores['ece']:.3f}",
        "Known test images flagged, %": f"{100 * flagged.float().mean():.1f}",
        "AUROC of the flag": f"{unfamiliar_auroc(train, labels, test, truths):.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument("--backbones", nargs="+", choices=list(BACKBONES), default=list(BACKBONES))
    args = parser.parse_args()
    reuse_freed_memory()
    columns = {
        f"{data.name}, {backbone}": study(data, backbone)
        for backbone in args.backbones
        for data in args.data
    }
    names = next(iter(columns.values()))
    print_table([["", *columns], *([name, *(c[name] for c in columns.values())] for name in names)])


if __name__ == "__main__":
    main()
