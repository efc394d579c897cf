"""Changes made to MMEngine, MMCV and MMPretrain as each is imported."""

from __future__ import annotations

import importlib.util
import itertools
import pkgutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaeor_mm.utils.files import CONFIGS

if TYPE_CHECKING:
    import numpy as np
    from mmengine import Config, Registry

OUR_RUNNER = "mmpretrain.GAEorRunner"


def patch_mmengine() -> None:
    _find_our_configs()
    if not hasattr(pkgutil, "find_loader"):  # Python 3.14 removed it; MMEngine and MMCV call it.
        vars(pkgutil)["find_loader"] = _find_loader
    # Notices about upstream's own use of its dependencies, on which our users cannot act.
    warnings.filterwarnings("ignore", message="Fail to import ``MultiScaleDeformableAttention")
    warnings.filterwarnings("ignore", message="Only use 'alpha' for pillow backend")
    warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
    warnings.filterwarnings("ignore", message=".*torch.jit.script.* is (deprecated|not supported)")


def _find_loader(name: str) -> object:
    spec = importlib.util.find_spec(name)
    return spec and spec.loader


def _find_our_configs() -> None:
    """Let configs of either style inherit ours.

    ``_base_`` knows only OpenMMLab's own packages. ``read_base`` looks inside the package, where a
    checkout has no configs, and takes every parent to be of the new style.
    """
    from mmengine import Config
    from mmengine.config import config

    locate, parse, installed = (
        Config._get_cfg_path,
        Config._parse_lazy_import,
        config.get_installed_path,
    )

    def locate_ours_too(base: str, filename: str) -> tuple[str, str | None]:
        package, _, name = base.partition("::")
        return (str(CONFIGS / name), None) if package == "gaeor_mm" else locate(base, filename)

    def parse_ours_too(filename: str) -> tuple[Any, set[str]]:
        if CONFIGS.resolve() not in Path(filename).resolve().parents:
            return parse(filename)
        return Config._dict_to_config_dict_lazy(Config._file2dict(filename)[0]), set()

    Config._get_cfg_path = staticmethod(locate_ours_too)
    Config._parse_lazy_import = staticmethod(parse_ours_too)
    config.get_installed_path = lambda name: (
        str(CONFIGS.parent) if name == "gaeor_mm" else installed(name)
    )


def honour_runner_type() -> None:
    """MMPretrain's k-fold and confusion tools call ``Runner.from_cfg`` whatever a config names."""
    from mmengine import RUNNERS
    from mmengine.runner import Runner

    from_cfg = Runner.from_cfg.__func__

    def ours_if_named(cls: type, cfg: Config) -> Runner:
        if cls is Runner and cfg.get("runner_type") == OUR_RUNNER:
            return RUNNERS.build(cfg)
        return from_cfg(cls, cfg)

    Runner.from_cfg = classmethod(ours_if_named)


def cycle_stand_in_loaders() -> None:
    """A loop by steps sleeps for two seconds at each epoch's end, for its workers' sake.

    MMPretrain's vis_scheduler.py gives it a list of one batch, and would take hours.
    """
    from mmengine.runner import loops

    usual = loops._InfiniteDataloaderIterator
    loops._InfiniteDataloaderIterator = lambda loader: (
        itertools.cycle(loader) if isinstance(loader, list) else usual(loader)
    )


def patch_mmpretrain() -> None:
    import mmcv
    from mmengine.dataset import BaseDataset
    from mmpretrain.utils import dependency

    dependency.WITH_MULTIMODAL = False  # Those models fail to import beside a current transformers.
    mmcv.adjust_hue = _adjust_hue
    # Its default memo is shared by all calls, so a subset could get parts of a data set long gone.
    copy = BaseDataset._copy_without_annotation
    BaseDataset._copy_without_annotation = lambda self, memo=None: copy(self, memo or {})


def _adjust_hue(img: np.ndarray, hue_factor: float, backend: str | None = None) -> np.ndarray:
    """MMCV's overflows on a negative factor under NumPy 2. The image is BGR."""
    import numpy as np
    from PIL import Image
    from torchvision.transforms.functional import adjust_hue

    return np.array(adjust_hue(Image.fromarray(img[..., ::-1]), hue_factor))[..., ::-1]


def add_location(registry: Registry, module: str) -> None:
    """Have a registry import one more module when it is next asked for a name."""
    registry._locations = [*registry._locations, module]
    registry._imported = False


def replace_local_loader(loader: Callable[..., Any]) -> None:
    """MMEngine opens files with a bare ``torch.load``, which now refuses its own checkpoints."""
    from mmengine.runner import CheckpointLoader

    CheckpointLoader.register_scheme("", loader, force=True)
