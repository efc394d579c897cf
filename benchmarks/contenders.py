"""The work that ``benchmarks.speed`` times, as we do it and as the peers do.

Each function sets up, with random weights and generated images, and returns the work to time.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.registry import init_default_scope
from mmpretrain.registry import DATASETS, OPTIMIZERS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from benchmarks.plain_transfg import PlainTransFG
from gaeor_mm import apis
from gaeor_mm.engine.optimization import choose_precision, settle_optimizer
from gaeor_mm.inference.in_onnx import OnnxPredictor
from gaeor_mm.scans.generated import cultivar_forms, draw_leaf
from gaeor_mm.utils.memory import reuse_freed_memory
from gaeor_mm.weights.describing import describe
from gaeor_mm.weights.model_file import attach_card, build_model

CLASSES, SIZE = 1938, 448
Work = Callable[[], Any]


@dataclass(frozen=True)
class Setting:
    device: str
    batch: int
    folder: Path
    asked: str = "auto"  # as a config's ``precision``

    def images(self) -> Tensor:
        return torch.randn(self.batch, 3, SIZE, SIZE, device=self.device)

    def labels(self) -> Tensor:
        return torch.arange(self.batch, device=self.device)

    def samples(self) -> list[DataSample]:
        """``set_gt_label`` would move a label without dimensions to the CPU."""
        return [DataSample().set_gt_label(label) for label in self.labels()[:, None]]

    def precision(self) -> str:
        return choose_precision({}, self.asked, self.device)

    def dtype(self) -> torch.dtype:
        return getattr(torch, self.precision())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, self.dtype(), enabled=self.dtype() != torch.float32)


def _model(config: str, stock: bool = False, **options: Any) -> Any:
    cfg = apis.load_config(config, options={f"model.{key}": options[key] for key in options})
    cfg.model.head.num_classes, cfg.model.data_preprocessor = CLASSES, cfg.data_preprocessor
    if stock:
        cfg.model.backbone.type = "SwinTransformer"
        cfg.model.head.loss = {"type": "LabelSmoothLoss", "label_smooth_val": 0.1}
    else:
        reuse_freed_memory()  # as our runner does
    pipeline, names = cfg.test_dataloader.dataset.pipeline, tuple(map(str, range(CLASSES)))
    return attach_card(build_model(cfg.model), describe(cfg.model, pipeline, names))


def _step(at: Setting, model: nn.Module, loss: Callable[[], Tensor], optimizer: Any) -> Work:
    model.train()
    scaler = torch.amp.GradScaler(at.device, enabled=at.dtype() == torch.float16)

    def step() -> None:
        with at.autocast():
            value = loss()
        scaler.scale(value).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    return step


def step(
    at: Setting, config: str, stock: bool = False, compiled: bool = False, **options: Any
) -> Work:
    model = _model(config, stock, **options).to(at.device)
    images, samples = at.images(), at.samples()
    terms = torch.compile(model.loss) if compiled else model.loss
    wrapper = apis.load_config(config).optim_wrapper
    options = settle_optimizer(wrapper, at.precision())["optimizer"]
    options = {**options, "lr": 1e-5, **({"fused": None} if stock else {})}
    optimizer = OPTIMIZERS.build({**options, "params": model.parameters()})
    return _step(at, model, lambda: model.parse_losses(terms(images, samples))[0], optimizer)


def float32_step(at: Setting, config: str, stock: bool = False) -> Work:
    return step(replace(at, asked="float32"), config, stock)


def timm_step(at: Setting) -> Work:
    import timm

    options = {"img_size": SIZE, "num_classes": CLASSES, "drop_path_rate": 0.5}
    model = timm.create_model("swin_base_patch4_window7_224", **options).to(at.device)
    images, labels, optimizer = (
        at.images(),
        at.labels(),
        torch.optim.AdamW(model.parameters(), 1e-5),
    )
    return _step(
        at, model, lambda: F.cross_entropy(model(images), labels, label_smoothing=0.1), optimizer
    )


def plain_transfg_step(at: Setting) -> Work:
    model, images, labels = PlainTransFG(CLASSES).to(at.device), at.images(), at.labels()
    optimizer = torch.optim.SGD(model.parameters(), 1e-5, momentum=0.9)
    return _step(at, model, lambda: model.loss(images, labels), optimizer)


def _prediction(at: Setting, model: nn.Module) -> Work:
    model, images = model.to(at.device), at.images()
    model.eval()
    return torch.no_grad()(lambda: model(images))


def prediction(at: Setting, config: str, stock: bool = False) -> Work:
    return _prediction(at, _model(config, stock))


def plain_transfg_prediction(at: Setting) -> Work:
    return _prediction(at, PlainTransFG(CLASSES))


def export_swin(at: Setting, int8: bool) -> None:
    apis.export(_model("ablations/gaeor_baseline"), at.folder / f"{int8}.onnx", int8)


def onnx_prediction(at: Setting, int8: bool) -> Work:
    predictor = OnnxPredictor(at.folder / f"{int8}.onnx")
    pixels = np.random.default_rng(0).integers(256, size=(at.batch, SIZE, SIZE, 3), dtype=np.uint8)
    return lambda: predictor.logits(pixels)


def warp(at: Setting) -> Work:
    neck = build_model({"type": "SDANeck", "in_channels": 1024}).to(at.device)
    images, features = at.images(), torch.randn(at.batch, 1024, 14, 14, device=at.device)
    return lambda: neck(images, features).images.sum().backward()


def write_scans(at: Setting) -> None:
    """A 12-megapixel scan in each format, with a scanner's grain."""
    rng = np.random.default_rng(0)
    leaf = draw_leaf(cultivar_forms(1, rng)[0], rng, 4000).crop((500, 0, 3500, 4000))
    for suffix in ("png", "jpg"):
        (at.folder / suffix / "train" / "leaf").mkdir(parents=True)
        leaf.save(
            at.folder / suffix / "train" / "leaf" / f"1.{suffix}", quality=92, compress_level=3
        )


def loader(at: Setting, suffix: str, stock: bool = False) -> Work:
    """The training pipeline on one core, as a loader's worker runs it."""
    import cv2

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    os.environ["XDG_CACHE_HOME"] = str(at.folder)
    init_default_scope("mmpretrain")
    config = apis.load_config("gaeor_swinb_custom", at.folder / suffix).train_dataloader.dataset
    if stock:
        load = [{"type": "LoadImageFromFile"}, {"type": "Resize", "scale": (512, 512)}]
        config.pipeline = [*load, *config.pipeline[1:]]
    dataset = DATASETS.build(config)
    return lambda: [dataset[0] for _ in range(at.batch)]
