"""Test images drawn with their predictions, for ``--show-dir``."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mmengine.runner import Runner
from mmpretrain.engine import VisualizationHook
from mmpretrain.registry import HOOKS
from mmpretrain.structures import DataSample

from gaeor_mm.scans.paths import PREDICTED
from gaeor_mm.utils.files import whole_file


@HOOKS.register_module()
class PredictionPictureHook(VisualizationHook):
    """``VisualizationHook`` with true colours, and a file for each test image.

    MMPretrain's swaps red and blue, and draws every class's ``1.jpg`` into one file.
    """

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: Sequence[DataSample]
    ) -> None:
        if not self.enable:
            return
        images = data_batch["inputs"]
        if images[0].ndim == 4:  # the views of test-time augmentation, the plain one last
            images = images[-1]
        first = batch_idx * runner.test_dataloader.batch_size
        for place, (image, sample) in enumerate(zip(images, outputs), first):
            number = place * runner.world_size + runner.rank
            if number % self.interval or number >= len(runner.test_dataloader.dataset):
                continue
            name = f"{number + 1}_{Path(sample.get('img_path', '')).stem}"
            pixels = image.flip(0).permute(1, 2, 0).byte().numpy()
            draw = partial(runner.visualizer.visualize_cls, pixels, sample, **self.draw_args)
            if not self.out_dir:
                draw(name=name)
                continue
            with whole_file(Path(self.out_dir, name + PREDICTED)) as scratch:
                drawn = scratch.with_suffix(".png")  # The ending chooses the format.
                draw(name=name, out_file=str(drawn))
                drawn.replace(scratch)
