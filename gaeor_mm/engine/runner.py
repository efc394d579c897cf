"""The Runner that our configs name, so that MMPretrain's own tools run them too."""

import copy
import inspect
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.logging import MMLogger
from mmengine.runner import IterBasedTrainLoop, Runner
from mmpretrain.registry import RUNNERS
from torch import nn

from gaeor_mm.compat.runner import OpenRunner, is_news
from gaeor_mm.engine import work_dir
from gaeor_mm.engine.hooks import FiniteLossHook, StepLoopHook, StepSeedHook, ValidationLossHook
from gaeor_mm.engine.plan import Purpose, RunPlan, plan_run
from gaeor_mm.engine.results import ResultsHook
from gaeor_mm.engine.schedule import in_steps, take_up
from gaeor_mm.engine.solved_start import solve_start
from gaeor_mm.engine.start import for_classes, load_weights, strict_for_stock
from gaeor_mm.errors import InputError
from gaeor_mm.models import StagePooling
from gaeor_mm.utils.devices import device_name
from gaeor_mm.utils.precision import widen
from gaeor_mm.weights.stored import read_stored

OUT_OF_MEMORY = (
    "out of memory. With --cfg-options, model.backbone.with_cp=True recomputes activations; half "
    "the train_dataloader.batch_size with optim_wrapper.accumulative_counts=2 keeps the total "
    "batch; test_dataloader.batch_size=1 helps a test. More GPUs share the batch among them"
)
_RUNS = itertools.count()
_ARGUMENTS = set(inspect.signature(Runner).parameters) - {"data_preprocessor", "cfg"}


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn the errors that a config can cause into a line that says what to change."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        no_memory = isinstance(error, torch.OutOfMemoryError | MemoryError)
        if no_memory or "can't allocate memory" in str(error):
            raise InputError(OUT_OF_MEMORY) from error
        raise
    except (TypeError, InputError) as error:
        if found := re.search(
            r"(\w+)\.__init__\(\) got an unexpected keyword \w+ (\S+')", str(error)
        ):
            raise InputError(
                f"{found[1]} takes no {found[2]}. If the config changes a type, add _delete_=True "
                "beside it, or the keys of the parent's type stay"
            ) from error
        raise


def _widen_features(_: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A head that turns autocast off, as ArcFace's does, needs its features in float32."""
    return tuple(tuple(map(widen, a)) if isinstance(a, tuple) else widen(a) for a in arguments)


@RUNNERS.register_module()
class GAEorRunner(OpenRunner):
    """MMEngine's Runner and loops, carrying out a ``RunPlan``. Use ``from_cfg``."""

    def __init__(self, plan: RunPlan) -> None:
        self.plan, self.results = plan, ResultsHook(plan)
        arguments = {key: copy.deepcopy(plan.cfg[key]) for key in _ARGUMENTS if key in plan.cfg}
        # MMEngine shares one log, and its best score, among runs of one name in one second.
        if earlier := next(_RUNS):
            name = arguments.get("experiment_name") or Path(plan.cfg.filename or "run").stem
            arguments["experiment_name"] = f"{name}_{earlier + 1}"
        super().__init__(**(arguments | plan.parts), cfg=plan.cfg)
        hooks = StepSeedHook(), StepLoopHook(), FiniteLossHook(), ValidationLossHook(), self.results
        for hook in hooks:
            self.register_hook(hook)
        self.classifier.head.register_forward_pre_hook(_widen_features)

    @classmethod
    def from_cfg(cls, cfg: Config) -> "GAEorRunner":
        with _plain_errors():
            return cls(plan_run(cfg))

    def train(self) -> nn.Module:
        if self.plan.purpose is Purpose.TEST:
            raise InputError("this config has no training data: give --data DIR")
        with self._running():
            return super().train()

    def val(self) -> dict[str, Any]:
        with self._running("val"):
            return super().val()

    def test(self) -> dict[str, Any]:
        with self._running("test"):
            scores = super().test()
            self.results.write(self, scores)
            return scores

    @contextmanager
    def _running(self, split: str = "train") -> Iterator[None]:
        if split not in self.plan.data.datasets:
            raise InputError(f"{self.plan.data.findings.catalog.source}: has no {split} images")
        claim = work_dir.claim(self.plan.work_dir) if self.rank == 0 else nullcontext()
        with claim, _plain_errors():
            yield

    # What MMEngine calls along the way.

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger, plan = super().build_logger(*args, **kwargs), self.plan
        logger.handlers[0].addFilter(is_news)
        ranks = "1 rank" if self.world_size == 1 else f"{self.world_size} ranks"
        logger.info(f"On {device_name(plan.device)}, in {plan.precision}, with {ranks}")
        sizes = ", ".join(f"{len(part)} {split}" for split, part in plan.data.samples.items())
        logger.info(f"{len(plan.data.classes)} classes; images: {sizes}; log in {self.log_dir}")
        seen = "each leaf, cut out" if plan.data.leaves else "whole images"
        logger.info(f"Read {plan.data.findings.catalog.read_as}; the model sees {seen}")
        for note in (*plan.data.notes, *plan.notes):
            logger.warning(note)
        return logger

    def dump_config(self) -> None:
        """Not yet: the work folder may hold an earlier run's, until this one is ready to start."""

    def build_param_scheduler(self, scheduler: Any) -> Any:
        if isinstance(self.train_loop, IterBasedTrainLoop):
            scheduler = in_steps(scheduler, self.max_iters, len(self.train_dataloader))
        return super().build_param_scheduler(scheduler)

    def start_training(self) -> None:
        plan, model = self.plan, self.classifier
        with strict_for_stock(model.backbone):
            super().start_training()
        if plan.start and plan.purpose is Purpose.RESUME:
            checkpoint = read_stored(plan.start.path).checkpoint
            self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
            load_weights(model, checkpoint["state_dict"], plan.start.path, needed=("",))
            take_up(self, checkpoint, plan.start.path)
            return
        if plan.start:
            tensors = for_classes(model, plan.start, plan.data.classes)
            load_weights(model, tensors, plan.start.path, needed=("backbone.",))
        if plan.card and isinstance(model.neck, StagePooling):
            solve_start(model, plan.card, plan.data.samples["train"], plan.data.findings)

    def start_scoring(self) -> None:
        start, model = self.plan.start, self.classifier
        if start is None:
            raise InputError("there is no model to test: set load_from")
        start.require_classes(self.plan.data.classes)
        needed = ("backbone.", "neck.", "head.")
        load_weights(model, read_stored(start.path).tensors, start.path, needed)
        # An EMAHook swaps its own copy in to score, so that must be the same.
        self.call_hook("after_load_checkpoint", checkpoint={"state_dict": model.state_dict()})
