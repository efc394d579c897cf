"""The hooks that every run has."""

from typing import Any

import torch
from mmengine.dist import get_rank
from mmengine.hooks import Hook

from gaeor_mm.datasets.sampling import seed_generators
from gaeor_mm.errors import InputError, listing
from gaeor_mm.weights.card import KEY


class StepSeedHook(Hook):
    """Seeds dropout from (seed, step, rank), so a resumed run draws what an unbroken one does."""

    priority = "HIGHEST"

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        seed = seed_generators(runner.seed, runner.iter, get_rank())
        if torch.cuda.is_available():
            torch.cuda.manual_seed(seed)


class FiniteLossHook(Hook):
    """Stops a run whose loss isn't finite, before it can replace a good checkpoint."""

    ADVICE = "; lower optim_wrapper.optimizer.lr, or set precision=float32"
    PATIENCE = 10  # steps in a row, where a loss scaler skips them and so keeps the weights sound

    def __init__(self) -> None:
        self.in_a_row = self.skipped = 0

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if outputs["loss"].isfinite():
            self.in_a_row = 0
            return
        self.in_a_row, self.skipped = self.in_a_row + 1, self.skipped + 1
        if self.in_a_row >= self.PATIENCE or not hasattr(runner.optim_wrapper, "loss_scaler"):
            terms = [n for n, value in outputs.items() if "loss_" in n and not value.isfinite()]
            where = f"{listing(terms or ['loss'])}: not finite at step {runner.iter + 1}"
            raise InputError(where + self.ADVICE)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        state = checkpoint["state_dict"]
        if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
            raise InputError(f"{listing(broken)}: not finite after step {runner.iter}{self.ADVICE}")


class ResultsHook(Hook):
    """Ends training with the last epoch's model file and its score on the test split."""

    priority = "LOWEST"

    def __init__(self) -> None:
        self.unsaved = False

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"][KEY] = runner.card.to_json()

    def after_train(self, runner: Any) -> None:
        if runner.test_loop is None:
            runner.write_model()
            runner.write_metrics({"top1": None})
        else:
            self.unsaved = True
            runner.write_metrics(runner.test_loop.run())

    def before_test_epoch(self, runner: Any) -> None:
        # Saved here, after an EMAHook has swapped its weights in: the file is what gets scored.
        if self.unsaved:
            runner.write_model()
            self.unsaved = False
