"""The fast way through `gaeor fit`'s default model, and its cache, against the plain way."""

import os
import shutil
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import finish, random_extractor, start

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference import feature_cache
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.inference.opening import open_predictor
from gaeor_mm.inference.pooled import PooledPredictor
from gaeor_mm.inference.workers import network_workers
from gaeor_mm.utils.cache import trim
from gaeor_mm.weights.card import KEY
from gaeor_mm.weights.default_model import default_model_in
from gaeor_mm.weights.stored import Stored, read_stored


@pytest.fixture
def paths(collection):
    return [str(path) for path in sorted(collection.glob("test/*/5.png"))[:3]]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "gaeor_mm"


@pytest.fixture
def computed(monkeypatch):
    """Grows by one for each leaf that goes through a backbone."""
    seen, features = [], PooledPredictor.features
    monkeypatch.setattr(PooledPredictor, "features", lambda p, x: seen.extend(x) or features(p, x))
    return seen


def test_it_answers_as_the_mmpretrain_classifier_does(leaf_model, paths):
    fast = open_predictor(leaf_model["model"], "cpu")
    loaded = apis.load_model(leaf_model["model"])
    pixels = np.stack([fast.views(path)[0].pixels for path in paths])
    assert type(fast.model).__name__ == "DefaultNetwork"
    assert np.array_equal(fast.features(pixels), PooledPredictor(loaded).features(pixels))
    exact = TorchPredictor(loaded).logits(pixels)
    assert np.abs(fast.logits(pixels) - exact).max() < 0.1 * exact.std()
    assert np.array_equal(fast.features(pixels)[1:2], fast.features(pixels[1:2]))


def test_casting_the_weights_once_gives_what_autocast_does(paths):
    predictor = PooledPredictor(random_extractor())
    pixels = predictor.views(paths[0])[0].pixels[None]
    once, predictor.backbone = predictor.features(pixels), predictor.model.backbone
    assert np.array_equal(once, predictor.features(pixels))
    assert {weight.dtype for weight in predictor.model.parameters()} == {torch.float32}


def test_predicting_imports_no_mmpretrain_and_keeps_no_features(leaf_model, paths, cache):
    code = "import sys; from gaeor_mm.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    said = finish(start(sys.executable, "-c", code, "predict", leaf_model["model"], paths[0]))
    assert "cultivar_01 " in said and not {"mmengine", "mmpretrain", "scipy"} & set(said.split())
    assert not (cache / "features").exists()


def test_any_other_card_takes_the_general_way(leaf_model):
    stored = read_stored(leaf_model["model"])
    card, load = stored.card, stored.card.pipeline[0]
    scaling = {**card.model["data_preprocessor"], "to_rgb": False}
    for change in (
        {"model": {**card.model, "data_preprocessor": scaling}},
        {"model": {**card.model, "views": 9}},
        {"pipeline": [{**load, "size": 10**6}, *card.pipeline[1:]]},
    ):
        meta = {KEY: replace(card, **change).to_json()}
        assert default_model_in(Stored(stored.path, stored.tensors, {"meta": meta})) is None


@pytest.mark.parametrize(("value", "cause"), [(torch.ones(3), "other shapes"), (None, "finite")])
def test_a_damaged_file_is_refused(value, cause, leaf_model, tmp_path):
    stored, name = read_stored(leaf_model["model"]), "backbone.stages.0.0.gamma"
    tensors = {**stored.tensors, name: torch.full([96], torch.nan) if value is None else value}
    save_file(tensors, tmp_path / "bad.safetensors", stored.checkpoint["meta"])
    with pytest.raises(InputError, match=f"{cause}: {name}"):
        open_predictor(tmp_path / "bad.safetensors")


def test_the_workers_leave_pytorchs_threads_as_they_were():
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(4)
    try:
        pool, cores = network_workers()
        assert set(pool.map(lambda _: torch.get_num_threads(), range(20))) == {cores}
        later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
        later.start()
        later.join()
        assert [*seen, torch.get_num_threads()] == [4, 4]
    finally:
        torch.set_num_threads(before)


def test_a_second_command_reads_the_first_ones_features(leaves, cache, computed, tmp_path):
    first = apis.fit(leaves, tmp_path / "a.safetensors", views=1)
    assert len(computed) == 18
    moved = shutil.copytree(leaves, tmp_path / "moved")
    again = apis.fit(moved, tmp_path / "b.safetensors", views=1)
    report = apis.report(first["model"], leaves, tmp_path / "report.html")
    verdicts = apis.verify(first["model"], leaves / "test").verdicts
    assert len(computed) == 18 and first["ece"] == again["ece"] == pytest.approx(report["ece"])
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert cache.stat().st_mode & 0o077 == 0
    shutil.rmtree(cache)
    assert apis.verify(first["model"], leaves / "test").verdicts == verdicts


def test_the_cache_notices_each_change(paths, cache, computed, tmp_path):
    model, path = random_extractor(), shutil.copy(paths[0], tmp_path / "leaf.png")

    def is_worked_out():
        computed.clear()
        predictor = PooledPredictor(model)
        (found,) = predictor.features_of([path], "")
        missed = bool(computed)
        assert np.array_equal(found, predictor.features(predictor.views(path)[0].pixels[None]))
        return missed

    assert is_worked_out() and not is_worked_out()
    (entry,) = cache.glob("features/*/*")
    content = entry.read_bytes()
    for damaged in (content[:500] + b"\1\2\3" + content[503:], content[:-30], b""):
        entry.write_bytes(damaged)
        assert is_worked_out()
    shutil.copy(paths[1], path)
    assert is_worked_out()
    model.backbone.stages[0][0].gamma.data[0] += 0.5
    assert is_worked_out()
    model.views = model.card.model["views"] = 1
    assert is_worked_out() and not is_worked_out()
    model.backbone.own = type("UsersLayer", (torch.nn.Identity,), {"__module__": "mine"})()
    assert is_worked_out() and is_worked_out()


def test_a_cache_that_is_full_or_unwritable_costs_only_time(paths, cache, monkeypatch):
    predictor = PooledPredictor(random_extractor())
    monkeypatch.setattr(feature_cache, "LIMIT", 40_000)
    found = list(predictor.features_of([*paths, "missing.png"], ""))
    assert len(list(cache.glob("features/*/*"))) == 1 and isinstance(found.pop(), InputError)
    shutil.rmtree(cache)
    cache.write_text("not a folder")
    assert np.array_equal(list(predictor.features_of(paths, "")), found)


def test_trimming_keeps_what_was_used_last(tmp_path):
    for age in range(5):
        (tmp_path / str(age)).write_bytes(bytes(10))
        os.utime(tmp_path / str(age), (1000 - age, 1000 - age))
    trim(tmp_path, 25)
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]
