"""The tools as real processes: on several ranks and nodes, and killed."""

import os
import signal
import sys
import time
from pathlib import Path

import mmpretrain
import pytest
import torch
from support import (
    ROOT,
    SWIN,
    TWO_VIEWS,
    VIT,
    assert_identical,
    finish,
    free_port,
    metrics,
    start,
    weights,
    write_config,
)

from gaeor_mm import apis
from gaeor_mm.weights.stored import read_stored

PROBE = """
custom_imports = dict(imports=["gaeor_mm", "probe"])
custom_hooks = [dict(type="Probe")]
"""
# Without dropout and under SGD, runs on any number of ranks differ by rounding alone.
EXACT = """
optim_wrapper = dict(_delete_=True, optimizer=dict(type="SGD", lr=0.02, momentum=0.9))
"""


@pytest.fixture
def on_ranks(warm_python):
    """Starts the training script. The test of dist_test.sh starts fresh interpreters."""

    def run(config, ranks, data, folder, *more, **env):
        arguments = [config, ranks, "--data", data, "--work-dir", folder, *more]
        env |= dict(PATH=f"{warm_python.parent}:{os.environ['PATH']}", PYTHON_EXEC=warm_python)
        return start("bash", "tools/dist_train.sh", *arguments, **env)

    return run


def assert_like_one_process(config, data, folder, ranks):
    for rank in range(ranks):
        assert_identical(torch.load(folder / f"rank{rank}.pt"), weights(folder))
    alone = apis.train(config, data, folder / "alone")
    torch.testing.assert_close(weights(folder), weights(folder / "alone"), atol=2e-5, rtol=0)
    for key in ("top1", "ece", "images"):
        assert metrics(folder)[key] == pytest.approx(alone[key], abs=1e-4)


def test_gaeor_on_four_ranks_with_checkpointing_is_the_same_experiment(on_ranks, leaves, tmp_path):
    # Under a fresh LayerNorm all cells have one norm, and rounding would pick the anchor.
    uneven = dict(_delete_=True, type="Uniform", layer="LayerNorm", a=0.5, b=1.5)
    backbone = {**SWIN, "drop_path_rate": 0, "with_cp": True, "init_cfg": uneven}
    config = write_config(tmp_path, "gaeor_swint_custom", backbone, PROBE + EXACT)
    finish(on_ranks(config, 4, leaves, tmp_path / "a run"))
    assert_like_one_process(config, leaves, tmp_path / "a run", 4)


def test_transfg_on_two_nodes_sees_the_whole_batch(on_ranks, leaves, tmp_path):
    backbone = {**VIT, "drop_rate": 0, "with_cp": True}
    config, port = write_config(tmp_path, "transfg_vitb_224", backbone, PROBE + EXACT), free_port()
    nodes = [
        on_ranks(config, 1, leaves, tmp_path / "run", NNODES=2, NODE_RANK=n, PORT=port)
        for n in (0, 1)
    ]
    for node in nodes:
        finish(node)
    assert_like_one_process(config, leaves, tmp_path / "run", 2)


def test_clevit_on_two_ranks_sees_the_whole_batch(on_ranks, leaves, tmp_path):
    backbone = {**SWIN, "drop_path_rate": 0}
    config = write_config(tmp_path, "clevit_swinb_custom", backbone, TWO_VIEWS + PROBE + EXACT)
    finish(on_ranks(config, 2, leaves, tmp_path / "run"))
    assert_like_one_process(config, leaves, tmp_path / "run", 2)


def test_a_test_set_that_does_not_divide_scores_the_same(gaeor_run, swin_config, leaves, tmp_path):
    arguments = [swin_config, gaeor_run["model"], 2, "--data", leaves, "--work-dir", tmp_path]
    finish(start("bash", "tools/dist_test.sh", *arguments))
    for key in ("top1", "ece", "images"):
        assert metrics(tmp_path)[key] == pytest.approx(gaeor_run[key], abs=1e-5)


def test_killed_within_a_checkpoint_two_ranks_resume_bit_for_bit(on_ranks, leaves, tmp_path):
    """With a frozen stage, and with each rank's gradients half accumulated at the checkpoint."""
    extra = PROBE + "train_dataloader['num_workers'] = 1\ntrain_cfg = dict(max_epochs=4)\n"
    extra += "optim_wrapper = dict(accumulative_counts=4)"
    config = write_config(tmp_path, "gaeor_swint_custom", {**SWIN, "frozen_stages": 0}, extra)
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    finish(on_ranks(config, 2, leaves, whole))
    # Rank 0 dies, and the launcher ends rank 1 and reports the failure.
    finish(on_ranks(config, 2, leaves, broken, PROBE_KILL_IN_CHECKPOINT=3), status=1)
    assert [path.name for path in broken.glob("*.pth")] == ["epoch_2.pth"]
    assert list(broken.glob(".*.partial")) and not (broken / "model.safetensors").exists()
    assert "resumed epoch: 2" in finish(on_ranks(config, 2, leaves, broken, "--resume"))
    assert_identical(weights(broken), weights(whole))
    assert not list(broken.glob(".*.partial"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_every_rank(on_ranks, stop, leaves, tmp_path):
    config = write_config(
        tmp_path, "gaeor_swint_custom", SWIN, PROBE + "train_cfg = dict(max_epochs=9999)"
    )
    launcher = on_ranks(config, 2, leaves, tmp_path)
    deadline = time.monotonic() + 120
    while not (tmp_path / "last_checkpoint").exists():
        assert launcher.poll() is None and time.monotonic() < deadline
        time.sleep(0.1)
    launcher.send_signal(stop)
    # The launcher would say so if it had to kill a rank that ignored the signal.
    assert "forcefully" not in finish(launcher, status=1)
    for rank in (0, 1):
        with pytest.raises(ProcessLookupError):
            os.kill(int((tmp_path / f"rank{rank}.pid").read_text()), 0)
    assert read_stored((tmp_path / "last_checkpoint").read_text()).card.classes


def test_a_full_disk_leaves_the_last_checkpoint_good(warm_python, leaves, tmp_path):
    config = write_config(tmp_path, "gaeor_swint_custom", SWIN, PROBE)
    command = [warm_python, "tools/train.py", config, "--data", leaves, "--work-dir", tmp_path]
    output = finish(start(*command, PROBE_NO_ROOM_AFTER=1), status=1)
    assert "epoch_2.pth: cannot be written" in output.splitlines()[-1] and "Traceback" not in output
    assert not list(tmp_path.glob(".*.partial"))
    assert apis.train(config, leaves, tmp_path, resume=True)["images"] == 9


def test_mmpretrains_own_train_script_runs_our_config(swin_config, leaves, gaeor_run, tmp_path):
    # That script reads the config before anything imports gaeor_mm, so it inherits by path.
    config = tmp_path / "by_path.py"
    config.write_text(swin_config.read_text().replace("gaeor_mm::", f"{ROOT}/configs/"))
    script = Path(mmpretrain.__file__).parent / ".mim/tools/train.py"
    roots = [f"{split}_dataloader.dataset.data_root={leaves}" for split in ("train", "val", "test")]
    finish(
        start(
            sys.executable, script, config, "--work-dir", tmp_path / "run", "--cfg-options", *roots
        )
    )
    assert metrics(tmp_path / "run")["ece"] == pytest.approx(gaeor_run["ece"], abs=1e-2)
    assert apis.load_model(tmp_path / "run/model.safetensors").head.num_classes == 3


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)


def test_the_scripts_pass_over_a_python_without_the_package(tmp_path):
    script(tmp_path / "conda/python", f'exec {sys.executable} -I -S "$@"')
    script(tmp_path / "mine/python3", f'exec {sys.executable} "$@"')
    path = f"{tmp_path}/conda:{tmp_path}/mine:/usr/bin:/bin"
    found = finish(start("bash", "tools/python.sh", PATH=path, CONDA_PREFIX=tmp_path)).strip()
    assert found.endswith((".venv/bin/python", "mine/python3"))


def test_the_slurm_script_trains_under_a_stand_in_for_srun(
    warm_python, swin_config, leaves, tmp_path
):
    script(tmp_path / "bin/scontrol", "echo 127.0.0.1")
    srun = """
while [[ $1 == --* ]]; do [[ $1 == --ntasks=* ]] && export SLURM_NTASKS=${1#*=}; shift; done
export SLURM_NODELIST=here
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!"""
    script(tmp_path / "bin/srun", srun)
    path = f"{tmp_path}/bin:{warm_python.parent}:/usr/bin:/bin"
    arguments = ["partition", "job", swin_config, tmp_path / "a run", "--data", leaves]
    process = start(
        "bash", "tools/slurm_train.sh", *arguments, PATH=path, GPUS=2, MASTER_PORT=free_port()
    )
    assert "with 2 ranks" in finish(process) and metrics(tmp_path / "a run")["images"] == 9
