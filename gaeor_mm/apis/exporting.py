"""ONNX export, checked before it is written."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from gaeor_mm.errors import InputError
from gaeor_mm.inference.in_onnx import NEEDS_EXTRA, OnnxPredictor, plain_preprocessing
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.opening import open_model
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.generated import cultivar_forms, draw_leaf
from gaeor_mm.utils.files import PathLike, whole_file
from gaeor_mm.utils.outputs import holding, require_output
from gaeor_mm.weights.card import KEY
from gaeor_mm.weights.model_file import Model, load_model

if TYPE_CHECKING:
    import onnx

# The largest error allowed in the logits, as a share of their spread; for int8, the median one.
TOLERANCE = {False: 0.01, True: 0.35}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser remark at length on things that users cannot act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


class Exported(TypedDict):
    model: str  # the file's path
    error: float  # of its logits, as a share of their spread


class _WithEmbeddings(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.model.extract_feat(images)
        return self.model.head(features), features[-1]


def _trace(predictor: TorchPredictor, side: int) -> "onnx.ModelProto":
    calibrated = predictor.card.calibration is not None  # Its answers need the embeddings too.
    example = predictor.inputs(np.zeros((2, side, side, 3), np.uint8))
    with torch.no_grad():
        program = torch.onnx.export(
            _WithEmbeddings(predictor.model).eval() if calibrated else predictor.model,
            (example,),
            input_names=["images"],
            output_names=["logits", "embeddings"] if calibrated else ["logits"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter's notes on each node hold stack traces, with the paths of this machine.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        del part.metadata_props[:]
    return graph


def _errors(reference: TorchPredictor, exported: OnnxPredictor) -> np.ndarray:
    """The error in each of a few generated leaves' logits, from their files, at two batch sizes."""

    def logits(predictor: Predictor, paths: list[str]) -> np.ndarray:
        pixels = np.array([predictor.leaves_in(path)[0].pixels for path in paths])
        return np.concatenate([predictor.logits(part) for part in (pixels[:3], pixels[3:])])

    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}.png" for number in range(4)]
        for path, traits in zip(paths, cultivar_forms(len(paths), rng)):
            draw_leaf(traits, rng).save(path)
        wanted, found = (logits(each, paths) for each in (reference, exported))
    return np.sqrt(((found - wanted) ** 2).mean(axis=1)) / (wanted.std() + 1e-6)


def export(model: "PathLike | Model", out: PathLike, int8: bool = False) -> Exported:
    """Write an ONNX file that takes any number of ``images`` and gives their ``logits``.

    Args:
        model: A model file, or a model from ``load_model``.
        out: The ``.onnx`` file to write.
        int8: Quantise the backbone's linear layers, for speed on a CPU.
    """
    out = require_output(out, (".onnx",), holding('"unfamiliar_below"'))
    try:
        import onnx
        import onnxscript  # noqa: F401

        from gaeor_mm.inference.quantising import quantise
    except ImportError as error:
        raise InputError(NEEDS_EXTRA) from error
    predictor = TorchPredictor(model if isinstance(model, nn.Module) else load_model(model))
    # A file of format 2 has no criteria, and the export has no gallery to work them out from.
    card = replace(predictor.card, criteria=open_model(predictor.model).criteria)
    steps = plain_preprocessing(card)
    with whole_file(out) as scratch, _quietly():
        graph = _trace(predictor, steps["center_crop"])
        graph = quantise(graph, scratch) if int8 else graph
        metadata = {"classes": json.dumps(card.classes), "preprocessing": json.dumps(steps)}
        onnx.helper.set_model_props(graph, {**metadata, KEY: card.to_json()})
        scratch.write_bytes(graph.SerializeToString())
        errors = _errors(predictor, OnnxPredictor(scratch))
        gap = float(np.median(errors) if int8 else errors.max())
        if not gap <= TOLERANCE[int8]:
            advice = "; export it without --int8" if int8 else ""
            raise InputError(
                f"{out}: not written, as its logits differ from the model's by {gap:.0%} of their "
                f"spread{advice}"
            )
    return {"model": str(out), "error": gap}
