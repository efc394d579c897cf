"""Training and testing from a config."""

from collections.abc import Mapping
from pathlib import Path

from mmengine import RUNNERS, Config

from gaeor_mm.engine import GAEorRunner
from gaeor_mm.engine.checkpoints import last_checkpoint
from gaeor_mm.engine.config import load_config, replaced, without_splits
from gaeor_mm.engine.work_dir import MODEL
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.utils.files import PathLike


def _work_dir(cfg: Config, given: PathLike | None, subfolder: str = "") -> Path:
    usual = cfg.get("work_dir") or Path("work_dirs", Path(cfg.filename or "run").stem)
    return Path(given or Path(usual, subfolder)).expanduser()


def _runner(cfg: Config, work_dir: Path) -> GAEorRunner:
    if "runner_type" not in cfg:
        raise InputError(f"{cfg.filename}: must inherit gaeor_mm::_base_/runtime.py")
    try:
        work_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{work_dir}: cannot be a work folder: {error.strerror}") from error
    return RUNNERS.build(replaced(cfg, work_dir=str(work_dir)))


def train(
    config: PathLike | Config,
    data: PathLike | None = None,
    work_dir: PathLike | None = None,
    resume: bool | PathLike = False,
    options: Mapping[str, object] | None = None,
) -> Result:
    """Train, and return what ``metrics.json`` holds, with the path of the ``model`` file.

    Args:
        resume: ``True`` for the work folder's last checkpoint, or a checkpoint's path.
        options: Overrides, such as ``{"train_cfg.max_epochs": 5}``.
    """
    cfg = load_config(config, data, options)
    if resume:
        cfg.resume = True
        latest = last_checkpoint(_work_dir(cfg, work_dir)) if resume is True else resume
        if latest is None and cfg.get("load_from"):
            cfg.resume = False  # A fine-tuning run that has no checkpoint yet starts as it would.
        else:
            cfg.load_from = latest and str(latest)
    runner = _runner(cfg, _work_dir(cfg, work_dir))
    runner.train()
    return {**runner.results.metrics, "model": str(Path(runner.work_dir) / MODEL)}


def test(
    config: PathLike | Config,
    checkpoint: PathLike,
    data: PathLike | None = None,
    work_dir: PathLike | None = None,
    options: Mapping[str, object] | None = None,
) -> Result:
    """Score a model file or checkpoint, and return what ``metrics.json`` holds.

    The file's own architecture and preprocessing are used, unless ``options`` change either.
    """
    cfg = load_config(config, data, options)
    if any(key.startswith("model") or ".pipeline" in key for key in options or {}):
        cfg.as_trained = False
    cfg = replaced(without_splits(cfg, "train", "val"), load_from=str(checkpoint), resume=False)
    runner = _runner(cfg, _work_dir(cfg, work_dir, "test"))
    runner.test()
    return runner.results.metrics


test.__test__ = False  # type: ignore[attr-defined]  # for pytest, in a module that imports it
