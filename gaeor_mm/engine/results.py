"""What a run leaves in its work folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from mmengine import dist
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop

from gaeor_mm.compat.runner import OpenRunner
from gaeor_mm.engine import work_dir
from gaeor_mm.engine.hooks import skipped_steps
from gaeor_mm.engine.metric import Scores
from gaeor_mm.engine.plan import Purpose, RunPlan
from gaeor_mm.evaluation.summary import Result, result
from gaeor_mm.scans.layouts.table import write_split
from gaeor_mm.scans.tables import write_table
from gaeor_mm.utils.files import write_text
from gaeor_mm.weights.card import KEY
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.loading import load_tensors
from gaeor_mm.weights.stored import read_stored, write_stored


def _early_stop(runner: OpenRunner) -> list[str]:
    """A note, if a hook ended training before the schedule did."""
    if runner.iter >= runner.max_iters:
        return []
    if isinstance(runner.train_loop, IterBasedTrainLoop):
        return [f"stopped early, after step {runner.iter} of {runner.max_iters}"]
    return [f"stopped early, after epoch {runner.epoch} of {runner.max_epochs}"]


class ResultsHook(Hook):
    """Ends training with the model file and its score, and a test with its score.

    Attributes:
        metrics: What ``metrics.json`` holds, once it is written.
    """

    priority = "LOWEST"

    def __init__(self, plan: RunPlan) -> None:
        self.plan, self.folder = plan, plan.work_dir
        self.metrics: Result = {}

    def _set_aside(self, runner: OpenRunner, names: list[str]) -> None:
        if folder := work_dir.set_aside(self.folder, names):
            runner.logger.warning(f"Moved the earlier results in {self.folder} to {folder}")

    @dist.master_only
    def before_train(self, runner: OpenRunner) -> None:
        plan, catalog = self.plan, self.plan.data.findings.catalog
        source = Path(plan.cfg.filename or "config.py")
        config, text = self.folder / source.name, plan.cfg.pretty_text
        own_config = config.exists() and config.resolve() == source.resolve()
        resumed = plan.start if plan.purpose is Purpose.RESUME else None
        names = [work_dir.MODEL, *work_dir.SCORES]
        if resumed is None or not resumed.path.parent.samefile(self.folder):
            names += work_dir.checkpoints(self.folder)
            names += [work_dir.SPLIT] if catalog.seeded else []
            names += [] if own_config else [config.name]
        elif not own_config and config.exists() and config.read_text("utf-8", "replace") != text:
            names.append(config.name)
        self._set_aside(runner, names)
        if not own_config:
            write_text(config, text)
        if catalog.seeded and not (self.folder / work_dir.SPLIT).exists():
            write_split(self.folder / work_dir.SPLIT, catalog.samples)

    def before_save_checkpoint(self, runner: OpenRunner, checkpoint: dict[str, Any]) -> None:
        if self.plan.card is not None:
            checkpoint["meta"][KEY] = self.plan.card.to_json()

    def _best_checkpoint(self, runner: OpenRunner) -> Path | None:
        """The one that ``save_best`` chose by its first score, even if the folder has moved."""
        noted = runner.message_hub.runtime_info
        wanted = self.plan.cfg.get("default_hooks", {}).get("checkpoint") or {}
        if not (keys := wanted.get("save_best")) or not self.plan.data.has_own_val:
            return None
        named = Path(noted.get("best_ckpt") or noted.get(f"best_ckpt_{keys[0]}") or "none")
        return next((path for path in (self.folder / named.name, named) if path.is_file()), None)

    def _final_weights(self, runner: OpenRunner) -> tuple[State, str]:
        if best := self._best_checkpoint(runner):
            return read_stored(best).tensors, best.stem
        # What a checkpoint would hold now: an EMAHook puts its averaged weights there.
        checkpoint = {"meta": {}, "state_dict": runner.classifier.state_dict()}
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        return checkpoint["state_dict"], "last"

    def after_train(self, runner: OpenRunner) -> None:
        assert self.plan.card is not None
        model, chosen = runner.classifier, ["last"]
        if dist.is_main_process():
            weights, chosen[0] = self._final_weights(runner)
            load_tensors(model, weights, chosen[0])
            write_stored(model.state_dict(), self.plan.card, self.folder / work_dir.MODEL)
        dist.broadcast_object_list(chosen)
        for tensor in model.state_dict().values():
            dist.broadcast(tensor)
        # The file is what gets scored, so an EMAHook must have no other weights to swap in.
        runner.call_hook("after_load_checkpoint", checkpoint={"state_dict": model.state_dict()})
        scores = runner.test_loop.run() if runner.test_loop else {}
        self.write(runner, {**scores, "weights": chosen[0]}, _early_stop(runner))

    def write(self, runner: OpenRunner, scores: dict[str, Any], notes: Sequence[str] = ()) -> None:
        data, scored = self.plan.data, []
        if runner.test_loop:
            metric = next(m for m in runner.test_evaluator.metrics if isinstance(m, Scores))
            shared = [metric.outcomes]
            dist.broadcast_object_list(shared)
            scored = list(zip(data.samples["test"], shared[0], strict=True))
        summary = result(
            scored, data.classes, data.findings.catalog, [*data.notes, *self.plan.notes, *notes]
        )
        self.metrics = cast(Result, {**scores, **summary, "skipped_steps": skipped_steps(runner)})
        if not dist.is_main_process():
            return
        self._set_aside(runner, list(work_dir.SCORES))
        if scored:
            names = [*data.classes, ""]  # the last for an image with no leaf
            rows = (
                [s.path, names[o.predicted], round(o.confidence, 6), s.label] for s, o in scored
            )
            write_table(
                self.folder / work_dir.OUTCOMES, ["path", "label", "probability", "truth"], rows
            )
        text = json.dumps(self.metrics, indent=2, default=lambda value: value.tolist())
        write_text(self.folder / work_dir.METRICS, text + "\n")
