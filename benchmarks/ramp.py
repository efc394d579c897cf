"""A ramp for the weight of GAEor's transfer loss."""

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS


@HOOKS.register_module()
class TransferRampHook(Hook):
    """Raises the weight evenly from 0 to the config's, over the first ``share`` of the steps."""

    def __init__(self, share: float) -> None:
        self.share, self.full = share, 0.0

    def before_train(self, runner: Runner) -> None:
        self.full = runner.classifier.loss_weights["gat"]

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: object = None) -> None:
        done = runner.iter / runner.max_iters
        runner.classifier.loss_weights["gat"] = self.full * min(1.0, done / self.share)
