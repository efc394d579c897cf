"""Time us beside the peers, each in a fresh process, and print ratios and peak memory.

It downloads nothing. Run it on an otherwise idle machine.
"""

import argparse
import math
import multiprocessing
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils import flop_counter

from benchmarks import contenders as do
from benchmarks.contenders import Setting, Work
from benchmarks.tables import print_table

PLAIN, GAEOR, TRANSFG = "ablations/gaeor_baseline", "gaeor_swinb_custom", "transfg_vitb_custom"
NO_DROP: dict[str, Any] = {"backbone.drop_path_rate": 0.0}
WITH_CP: dict[str, Any] = {"backbone.with_cp": True}
COMPILED = "ours, compile=True"
# Each work: its batch on a CPU and on a GPU, and its contenders, the one to beat first.
WORKS: dict[str, tuple[int, int, dict[str, Callable[[Setting], Work]]]] = {
    **{
        f"loader-{suffix}": (
            8,
            8,
            {
                "stock": partial(do.loader, suffix=suffix, stock=True),
                "ours": partial(do.loader, suffix=suffix),
            },
        )
        for suffix in ("png", "jpg")
    },
    "swin-step": (
        2,
        4,
        {
            "stock, its default float32": partial(do.float32_step, config=PLAIN, stock=True),
            "stock, --amp": partial(do.step, config=PLAIN, stock=True),
            "timm": do.timm_step,
            "ours": partial(do.step, config=PLAIN),
        },
    ),
    "gaeor-step": (
        2,
        4,
        {
            "stock, its default float32": partial(do.float32_step, config=GAEOR, stock=True),
            "stock, --amp": partial(do.step, config=GAEOR, stock=True),
            "ours": partial(do.step, config=GAEOR),
            "ours, float32": partial(do.float32_step, config=GAEOR),
            COMPILED: partial(do.step, config=GAEOR, compiled=True),
        },
    ),
    # Without drop path, which would make the two do a random amount of work.
    "gaeor_cost-step": (
        2,
        4,
        {
            "our plain Swin-B": partial(do.step, config=PLAIN, **NO_DROP),
            "our GAEor": partial(do.step, config=GAEOR, **NO_DROP),
            "the warp alone": do.warp,
        },
    ),
    "swin-predict": (
        2,
        8,
        {
            "stock": partial(do.prediction, config=PLAIN, stock=True),
            "ours": partial(do.prediction, config=PLAIN),
            "ours, ONNX int8 on the CPU": partial(do.onnx_prediction, int8=True),
        },
    ),
    "transfg-predict": (
        1,
        4,
        {"plain": do.plain_transfg_prediction, "ours": partial(do.prediction, config=TRANSFG)},
    ),
    "transfg-step": (
        2,
        4,
        {
            "plain": do.plain_transfg_step,
            "ours": partial(do.step, config=TRANSFG),
            "ours, with_cp=True": partial(do.step, config=TRANSFG, **WITH_CP),
            COMPILED: partial(do.step, config=TRANSFG, compiled=True),
        },
    ),
}


def _seconds(work: Work, repeats: int, device: str) -> float:
    """The mean, since drop path makes one step unlike the next."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    wait()
    return (time.perf_counter() - began) / repeats


def _operations(work: Work) -> int:
    """The arithmetic in matrix products, with that of the CPU's fused attention added."""
    fused = "_scaled_dot_product_flash_attention_for_cpu"
    count: Any = flop_counter
    extra = {
        getattr(torch.ops.aten, fused): lambda *s, **_: count.sdpa_flop_count(*s[:3]),
        getattr(torch.ops.aten, f"{fused}_backward"): (
            lambda *s, **_: count.sdpa_backward_flop_count(*s[:4])
        ),
    }
    with flop_counter.FlopCounterMode(display=False, custom_mapping=extra) as counter:
        work()
    return counter.get_total_flops()


def measure(set_up: Callable[[Setting], Work], at: Setting, repeats: int) -> tuple[float, ...]:
    """Seconds, peak bytes and operations of one piece of work, after a warm-up."""
    torch.manual_seed(0)
    work = set_up(at)
    _seconds(work, 3 if at.device == "cuda" else 1, at.device)
    seconds = _seconds(work, repeats, at.device)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    peak = (at.device == "cuda" and torch.cuda.max_memory_reserved()) or peak
    compiled = getattr(set_up, "keywords", {}).get("compiled")
    return seconds, peak, 0 if compiled else _operations(work)


def matrix_rate(at: Setting, dtype: torch.dtype) -> float:
    side = 8192 if at.device == "cuda" else 3072
    matrix = torch.randn(side, side, device=at.device, dtype=dtype)
    return 2 * side**3 / min(_seconds(lambda: matrix @ matrix, 1, at.device) for _ in range(5))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WORKS), default=list(WORKS))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--repeats", type=int, help="default: 4 on a CPU, 20 on a GPU")
    parser.add_argument("--batch", type=int, help="default: what suits each work")
    parser.add_argument("--compile", action="store_true", help="add compiled steps; takes minutes")
    args = parser.parse_args()
    gpu = args.device == "cuda"

    rows = [["Work", "Batch", "Contender", "Seconds", "Speed", "Peak GB", "Of matrix rate"]]
    with tempfile.TemporaryDirectory() as folder:
        at = Setting(args.device, 1, Path(folder))
        mixed_rate, full_rate = matrix_rate(at, at.dtype()), matrix_rate(at, torch.float32)
        if any(work.startswith("loader") for work in args.only):
            apart(do.write_scans, at)
        if "swin-predict" in args.only and not gpu:
            apart(do.export_swin, at, True)
        for work in args.only:
            on_cpu, on_gpu, contenders = WORKS[work]
            batch = args.batch or (on_gpu if gpu else on_cpu)
            at, reference = Setting(args.device, batch, at.folder), 0.0
            for name, set_up in contenders.items():
                if (name == COMPILED and not args.compile) or (gpu and "CPU" in name):
                    continue
                repeats = args.repeats or (20 if gpu else 4)
                try:
                    seconds, peak, operations = apart(measure, set_up, at, repeats)
                except (torch.OutOfMemoryError, MemoryError, BrokenProcessPool):
                    # The kernel kills a process that takes too much. No ratio has a base then.
                    rows.append([work, str(at.batch), name, "out of memory", "", "", ""])
                    reference = reference or math.nan
                    continue
                reference = reference or seconds
                rate = mixed_rate if work.endswith("step") and "float32" not in name else full_rate
                ratio = "" if math.isnan(reference) else f"{reference / seconds:.2f}×"
                share = f"{operations / seconds / rate:.0%}" if operations else ""
                figures = [f"{seconds:.3g}", ratio, f"{peak / 1e9:.1f}", share]
                rows.append([work, str(at.batch), name, *figures])
                print(*rows[-1], file=sys.stderr, flush=True)

    machine = torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} threads"
    print(
        f"{machine}, {platform.machine()}, torch {torch.__version__}; steps in {at.dtype()}, ",
        end="",
    )
    print(f"where a large matrix product runs at {mixed_rate / 1e9:.0f} GFLOP/s\n")
    print_table(rows)


if __name__ == "__main__":
    main()
