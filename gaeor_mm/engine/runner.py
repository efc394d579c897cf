"""The Runner that our configs name, so that MMPretrain's own tools run them too."""

import copy
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, dist
from mmengine.model import is_model_wrapper
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmpretrain.registry import RUNNERS
from torch import nn

from gaeor_mm import compat
from gaeor_mm.data.table import table_writer, write_split
from gaeor_mm.engine import work_dir as results
from gaeor_mm.engine.hooks import FiniteLossHook, ResultsHook, StepSeedHook
from gaeor_mm.engine.optimization import with_precision
from gaeor_mm.engine.run_data import RunData
from gaeor_mm.engine.start import adopt_card, load_start, read_start, solve_start, stored_classes
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.metric import Scores
from gaeor_mm.files import write_text
from gaeor_mm.memory import reuse_freed_memory
from gaeor_mm.models import StagePooling
from gaeor_mm.weights.card import ModelCard, describe
from gaeor_mm.weights.model_file import save_model
from gaeor_mm.weights.stored import Stored

OUT_OF_MEMORY = (
    "out of memory. With --cfg-options, model.backbone.with_cp=True recomputes activations; half "
    "the train_dataloader.batch_size with optim_wrapper.accumulative_counts=2 keeps the total "
    "batch; test_dataloader.batch_size=1 helps a test. More GPUs share the batch among them"
)


@RUNNERS.register_module()
class GAEorRunner(Runner):
    """MMEngine's Runner and loops. Around them, it takes the classes from the data, checks the
    data, chooses the precision, and leaves a model file and ``metrics.json``. Use ``from_cfg``.
    """

    data: RunData
    start: Stored | None
    card: ModelCard
    summary: dict[str, Any]  # of the data checks
    metrics: dict[str, Any]
    optim_wrapper: Any
    _has_loaded: bool

    @classmethod
    def from_cfg(cls, cfg: Config) -> "GAEorRunner":
        cfg = copy.deepcopy(cfg)
        init_default_scope(cfg.default_scope)
        compat.start_process_group(cfg.get("launcher", "none"), cfg.env_cfg.get("dist_cfg", {}))
        start = read_start(cfg)
        testing = start if cfg.get("train_dataloader") is None else None
        if testing and testing.has_card and cfg.get("as_trained", True):
            adopt_card(cfg, testing)
        if start and cfg.get("resume"):
            cfg.randomness.seed = start.checkpoint["meta"].get("seed")

        data = RunData(cfg, stored_classes(testing) if testing else None)
        cfg.model.head.num_classes = len(data.classes)
        cfg.model.data_preprocessor = {
            **cfg.model.get("data_preprocessor", cfg.get("data_preprocessor", {})),
            "num_classes": len(data.classes),
        }
        pipeline = data.pipeline([*data.loaders][-1])
        card = describe({**cfg.model, "train_cfg": None}, pipeline, data.classes)

        runner = super().from_cfg(cfg)
        runner.data, runner.start, runner.card = data, start, card
        runner.finite_loss = FiniteLossHook()
        for hook in (StepSeedHook(), runner.finite_loss, ResultsHook()):
            runner.register_hook(hook)
        return runner

    @property
    def classifier(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def train(self) -> nn.Module:
        resuming = self._resume and self.start is not None
        self._purpose = "resume" if resuming else "fine-tune"
        with self._running():
            self.optim_wrapper = with_precision(
                self.optim_wrapper, self.cfg.get("precision", "auto")
            )
            if self._resume and not resuming:
                self.logger.warning(
                    f"{self.work_dir} has no checkpoint: starting from the beginning"
                )
            return super().train()

    def test(self) -> dict[str, Any]:
        if self.start is None and not hasattr(self, "metrics"):
            raise InputError("there is no model to test: set load_from")
        self._purpose = "test"
        with self._running():
            if self._test_loop is None:
                raise InputError(f"{self.data.catalog.source}: has no test images")
            metrics = super().test()
            self._set_aside(list(results.SCORES))
            self.write_metrics(metrics)
            return metrics

    @contextmanager
    def _running(self) -> Iterator[None]:
        with results.claim(Path(self.work_dir)) if self.rank == 0 else nullcontext():
            if not hasattr(self, "summary"):
                self._check_data()
            if not torch.cuda.is_available():
                reuse_freed_memory()
            try:
                yield
            except (RuntimeError, MemoryError) as error:
                no_memory = isinstance(error, torch.OutOfMemoryError | MemoryError)
                if no_memory or "can't allocate memory" in str(error):
                    raise InputError(OUT_OF_MEMORY) from error
                raise

    def _check_data(self) -> None:
        seen = self.start.card.trained_on if self.start and self.start.has_card else frozenset()
        findings = self.data.check(self.cfg.get("strict_data", True), seen)
        self.card = replace(self.card, trained_on=seen | findings.trained_on())
        self.summary = findings.summary()
        for note in self.summary["notes"]:
            self.logger.warning(note)
        for split in self.data.loaders:
            loop = getattr(self, f"_{split}_loop")
            if self.data.samples[split]:
                endless = "max_iters" in loop
                setattr(self, f"_{split}_dataloader", self.data.loader(split, endless))
            else:
                setattr(self, f"_{split}_loop", None)

    # What MMEngine calls along the way.

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        """The environment, config, hooks and optimiser groups go to the log file only."""
        logger = super().build_logger(*args, **kwargs)
        logger.handlers[0].addFilter(compat.is_news)
        self._console = logger.handlers[0], logger.handlers[0].level
        logger.handlers[0].setLevel(max(logging.WARNING, logger.handlers[0].level))
        return logger

    def dump_config(self) -> None:
        """Not yet: the work folder may hold an earlier run's, until this one is ready to start."""

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not torch.cuda.is_available():
            options = {
                key: value for key, value in (model_wrapper_cfg or {}).items() if key != "type"
            }
            options.setdefault(
                "find_unused_parameters", self.cfg.get("find_unused_parameters", False)
            )
            return compat.wrap_for_ddp(model, **options)
        return super().wrap_model(model_wrapper_cfg, model)

    def _maybe_compile(self, target: str) -> None:
        """``compile=True`` takes the loss, which is one graph; MMEngine's whole step is not."""
        if target == "train_step" and (options := self.cfg.get("compile")):
            options = options if isinstance(options, dict) else {}
            self.classifier.loss = torch.compile(self.classifier.loss, **options)

    def _init_model_weights(self) -> None:
        if self.start is not None:
            self.classifier.backbone.init_cfg = None  # no need for the pretrained file
        super()._init_model_weights()

    def load_or_resume(self) -> None:
        """The last call before the first step."""
        handler, level = self._console
        handler.setLevel(level)
        if self._has_loaded:
            return
        if self._purpose == "resume":
            self.resume("")
        elif self.start is not None:
            self.load_checkpoint("")
        self._has_loaded = True
        if self._purpose != "test":
            self._begin_results()
        neck = getattr(self.classifier, "neck", None)
        if self._purpose == "fine-tune" and isinstance(neck, StagePooling):
            solve_start(self.classifier, self.card, self.data.samples["train"])
        if self.start is not None:
            self.start.tensors = self.start.checkpoint["state_dict"] = {}
            self.start.checkpoint.pop("optimizer", None)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Load ``filename`` or, if that is empty, what the config named."""
        stored = read_start(Config({"load_from": filename})) if filename else self.start
        assert stored is not None
        self.start, self._has_loaded = stored, True
        self.call_hook("after_load_checkpoint", checkpoint=stored.checkpoint)
        load_start(self.classifier, stored, self.card.classes, getattr(self, "_purpose", "test"))
        return stored.checkpoint

    # The results.

    def _set_aside(self, names: list[str]) -> None:
        if self.rank == 0 and (folder := results.set_aside(Path(self.work_dir), names)):
            self.logger.warning(f"Moved the earlier results in {self.work_dir} to {folder}")

    @dist.master_only
    def _begin_results(self) -> None:
        folder = Path(self.work_dir)
        source = Path(self.cfg.filename or "config.py")
        config = folder / source.name
        own_config = config.exists() and config.resolve() == source.resolve()
        names = [results.MODEL, *results.SCORES]
        if not (
            self._purpose == "resume" and self.start and self.start.path.parent.samefile(folder)
        ):
            names += results.checkpoints(folder) + ([] if own_config else [config.name])
            names += [results.SPLIT] if self.data.catalog.seeded else []
        self._set_aside(names)
        if not own_config:
            write_text(config, self.cfg.pretty_text)
        if self.data.catalog.seeded:
            write_split(folder / results.SPLIT, self.data.catalog.samples)
        sizes = ", ".join(f"{len(part)} {name}" for name, part in self.data.samples.items() if part)
        self.logger.info(
            f"{len(self.card.classes)} classes; images: {sizes}; log in {self.log_dir}"
        )

    @dist.master_only
    def write_model(self) -> None:
        save_model(self.classifier, self.card, Path(self.work_dir) / results.MODEL)

    def write_metrics(self, scores: dict[str, Any]) -> None:
        self.metrics = {**scores, **self.summary, "skipped_steps": self.finite_loss.skipped}
        if self.rank != 0:
            return
        metrics = self.test_loop.evaluator.metrics if self.test_loop else []
        for metric in (metric for metric in metrics if isinstance(metric, Scores)):
            header = ["path", "label", "probability", "truth"]
            with table_writer(Path(self.work_dir) / results.OUTCOMES, header) as write:
                for sample, item in zip(self.data.samples["test"], metric.outcomes, strict=True):
                    predicted = self.card.classes[item.predicted]
                    write([sample.path, predicted, round(item.confidence, 6), sample.label])
        text = json.dumps(self.metrics, indent=2, default=lambda value: value.tolist())
        write_text(Path(self.work_dir) / results.METRICS, text + "\n")
