import functools
import gc
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
import torch
from browsing import chromium, page  # noqa: F401
from hypothesis import settings
from support import ROOT, SWIN, VIT, small_cut_outs, start, write_config
from warm import remember_zoo_paths

from gaeor_mm import apis
from gaeor_mm.cli.main import main
from gaeor_mm.errors import DownloadError
from gaeor_mm.scans.generated import generate_leaves

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
remember_zoo_paths()

# One worker runs all the tests that use one of these, so that it is made once.
COSTLY = ("leaf_model", "warm_python")
# These start early, so that no worker is left alone with one at the end.
LONG = (*COSTLY, "test_manual", "test_training", "test_commands", "test_changes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    def group(item):
        return next((name for name in COSTLY if name in item.fixturenames), item.path.stem)

    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (*LONG, group(item)).index(group(item)))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group(item)))


def pytest_runtest_logstart():
    """MMEngine collects garbage for each data set. Spare it PyTorch's million lasting objects."""
    gc.collect()
    gc.freeze()


@functools.cache
def hub_answers():
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=20)
    except Exception:  # The hub's client raises those of its HTTP library too.
        return False
    return True


def _skipping_without_downloads():
    """Only a machine with no network skips. A wrong name or revision fails, and so does CI."""
    try:
        return (yield)
    except DownloadError as error:
        if os.environ.get("CI") or "the hub answered" in str(error) or hub_answers():
            raise
        pytest.skip(str(error).partition(". Fetch")[0])


pytest_runtest_setup = pytest.hookimpl(wrapper=True)(_skipping_without_downloads)
pytest_runtest_call = pytest.hookimpl(wrapper=True)(_skipping_without_downloads)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps resized scans out of the user's cache, but finds the hub's downloads where they are."""
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def warm_python(own_cache):
    """A program that runs a script, a module or code as Python does, without the slow imports."""
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        program = Path(folder, "python")
        warm = ROOT / "tests/warm.py"
        command = shlex.join([sys.executable, "-IS", str(warm), "run", f"{folder}/socket"])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        serve = [sys.executable, "-u", warm, "serve", f"{folder}/socket"]
        with start(*serve, stdin=subprocess.PIPE, PYTHONPATH=ROOT) as server:
            assert "ready\n" in iter(server.stdout.readline, "")
            yield program


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GAEOR_TEST_DATA"):
        pytest.skip("GAEOR_TEST_DATA is not set")
    return Path(os.environ["GAEOR_TEST_DATA"])


@pytest.fixture(scope="session")
def real_lists(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    with tarfile.open(real_data / "annotations.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def leaves(tmp_path_factory):
    """Three generated cultivars: 9 training and 9 test images. Copy it to change it."""
    return generate_leaves(tmp_path_factory.mktemp("data") / "leaves", 3, 3, 3, size=128)


@pytest.fixture(scope="session")
def swin_config(tmp_path_factory):
    backbone = {**SWIN, "out_indices": [0, 1]}
    return write_config(tmp_path_factory.mktemp("config"), "gaeor_swint_custom", backbone)


@pytest.fixture(scope="session")
def vit_config(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("config"), "transfg_vitb_224", VIT)


@pytest.fixture(scope="session")
def gaeor_run(swin_config, leaves, tmp_path_factory):
    return apis.train(swin_config, leaves, tmp_path_factory.mktemp("gaeor"))


@pytest.fixture(scope="session")
def transfg_run(vit_config, leaves, tmp_path_factory):
    return apis.train(vit_config, leaves, tmp_path_factory.mktemp("transfg"))


@pytest.fixture(scope="session")
def fitted_run(gaeor_run, leaves, tmp_path_factory):
    out = tmp_path_factory.mktemp("fit") / "model.safetensors"
    return apis.fit(leaves, out, base=gaeor_run["model"], whole_image=True)


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """Six other generated cultivars, new to the tiny models: 24 training and 18 test images."""
    return generate_leaves(tmp_path_factory.mktemp("data") / "collection", 6, 4, 3, 160, seed=1)


@pytest.fixture(scope="session")
def leaf_model(collection, tmp_path_factory):
    """What `gaeor fit` makes by default, in one small view, of the collection's training images."""
    out = tmp_path_factory.mktemp("fit") / "leaves.safetensors"
    with small_cut_outs():
        return apis.fit(collection / "train", out, views=1)


@pytest.fixture
def gaeor(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        returned, said = main([str(argument) for argument in arguments]), capsys.readouterr()
        if returned != status and "the download failed" in said.err:
            raise DownloadError(said.err)
        assert returned == status, said.err
        return said

    return run


@pytest.fixture(params=["gaeor_run", "transfg_run", "fitted_run"])
def any_run(request):
    return request.getfixturevalue(request.param)
