"""`gaeor fit`'s default model by each way in, and the cache of its vectors."""

import os
import pickle
import shutil
import sys
import threading
from dataclasses import replace

import diskcache
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from support import assert_carries_its_mask, finish, noise, random_extractor, start

from gaeor_mm import apis
from gaeor_mm.collection import extraction, extractor
from gaeor_mm.collection.extraction import Extraction
from gaeor_mm.collection.extractor import Spec
from gaeor_mm.collection.workers import network_workers
from gaeor_mm.errors import InputError
from gaeor_mm.inference.in_torch import TorchPredictor
from gaeor_mm.leaves.leaf import mask_of
from gaeor_mm.scans.generated import generate_leaves
from gaeor_mm.utils import cache as store
from gaeor_mm.utils.precision import lowered
from gaeor_mm.weights.card import KEY
from gaeor_mm.weights.extractors import IMAGENET, build_extractor
from gaeor_mm.weights.stored import read_stored

TINY = dict(type="PlainConvNeXt", taps=[0, 1], depths=[1, 1], channels=[8, 16])


@pytest.fixture
def paths(collection):
    return [str(path) for path in sorted(collection.glob("test/*/5.png"))[:3]]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "gaeor_mm"


@pytest.fixture
def tiny(monkeypatch):
    """A small extractor that is run and cached as a large one is."""
    monkeypatch.setattr(extraction, "LARGE", 0)
    load = dict(type="LoadScan", size=64, leaves=True, masked=True)
    return build_extractor(Spec(TINY, IMAGENET, 2, True, [load]))


@pytest.fixture
def computed(monkeypatch):
    """Grows by one for each leaf that goes through a backbone."""
    seen, vectors = [], Extraction.vectors
    monkeypatch.setattr(Extraction, "vectors", lambda own, x: seen.extend(x) or vectors(own, x))
    return seen


def entries(cache):
    return diskcache.Cache(cache / "arrays")


def vectors_in(cache):
    return [key for key in entries(cache) if key.startswith("vectors")]


def test_it_answers_as_the_mmpretrain_classifier_does(leaf_model, paths):
    fast = apis.open_model(leaf_model["model"], "cpu")
    loaded = apis.load_model(leaf_model["model"])
    pixels = np.stack([fast.leaves_in(path)[0].pixels for path in paths[:2]])
    rows = fast.network(pixels)
    assert np.array_equal(rows[1:], apis.open_model(loaded).network(pixels[1:]))
    exact = TorchPredictor(loaded).logits(pixels)
    assert np.abs(fast.outputs(rows).logits - exact).max() < 0.1 * exact.std()


def test_the_pooling_gets_the_cutters_mask_of_a_leaf_with_glare(tiny, paths, tmp_path):
    image = Image.open(paths[0]).convert("RGB")
    on_blue = np.where(np.min(image, axis=2, keepdims=True) > 200, [40, 80, 200], image)
    image = Image.fromarray(on_blue.astype(np.uint8))
    ImageDraw.Draw(image).ellipse((72, 70, 88, 90), "white")
    image.save(tmp_path / "glare.png")
    (leaf,) = tiny.spec.preprocess.load(str(tmp_path / "glare.png"))
    mask = tiny._masks(extractor.network_inputs(tiny, leaf.pixels[None]))[0, 0].bool().numpy()
    assert_carries_its_mask(leaf)
    assert np.array_equal(mask, mask_of(leaf.pixels))
    assert mask[26:38, 29:35].all()


def test_casting_the_weights_once_gives_what_autocast_does(tiny):
    inputs = torch.randn(1, 3, 64, 64)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(lowered(tiny, torch.bfloat16)(inputs), tiny(inputs))
    assert {weight.dtype for weight in tiny.parameters()} == {torch.float32}


def test_the_default_extractor_states_its_widths():
    assert random_extractor().widths == tuple(np.repeat([96, 192, 384, 384, 384, 768], 3))


def test_other_vectors_need_another_version(tiny):
    """If this fails on purpose, count ``extractor.VERSION`` up and write the new numbers here."""
    for number, weight in enumerate(tiny.parameters()):
        weight.data = torch.sin(number + torch.arange(weight.numel())).view_as(weight)
    pixels = np.full((1, 64, 64, 3), 255, np.uint8)
    pixels[0, 10:50, 20:41] = np.arange(40 * 21 * 3).reshape(40, 21, 3) % 199
    with torch.no_grad():
        vector = tiny(extractor.network_inputs(tiny, pixels))[0]
    assert extractor.VERSION == 1
    assert vector[::12].tolist() == pytest.approx([0.98, -4.75, -1.9, 0.27, -2.76, 1.39], abs=2e-2)


def test_no_command_on_a_collection_imports_mmpretrain(cache, tmp_path):
    data = generate_leaves(tmp_path / "data", 2, 2, 1, size=96)
    for seed, name in enumerate(["a/1.png", "b/1.png"]):
        noise(tmp_path / "photos" / name, seed)
    code = """if True:
        import sys
        from gaeor_mm.cli.main import main
        for line in sys.argv[1:]:
            assert main(line.split()) == 0
        print(*sys.modules)
    """
    commands = [
        "fit data/train --out m --views 1",
        "add m data/test --out n",
        "edit n --out e --rename cultivar_01 Merlot",
        "info e",
        "verify m data/train --out v.csv",
        "fit photos --out p --whole-image --views 1",
        "audit photos --out audit --whole-image --backbone convnext",
    ]
    said = finish(start(sys.executable, "-c", code, *commands, cwd=tmp_path))
    assert "Merlot" in said and not {"mmengine", "mmpretrain"} & set(said.split())

    shutil.rmtree(cache)
    predict = f"predict m {data}/test/cultivar_01"
    said = finish(start(sys.executable, "-c", code, predict, cwd=tmp_path))
    assert "cultivar_01 " in said and not {"mmengine", "mmpretrain", "scipy"} & set(said.split())
    assert not vectors_in(cache)


def test_no_part_of_a_card_is_passed_over(leaf_model, paths, tmp_path):
    stored = read_stored(leaf_model["model"])
    card, load = stored.card, stored.card.pipeline[0]

    def opened(**change):
        save_file(stored.tensors, tmp_path / "m", {KEY: replace(card, **change).to_json()})
        return apis.open_model(tmp_path / "m")

    scaling = {**card.model["data_preprocessor"], "to_rgb": False}
    swapped = opened(model={**card.model, "data_preprocessor": scaling})
    pixels = swapped.leaves_in(paths[0])[0].pixels[None, ::4, ::4]
    assert np.allclose(swapped.network(pixels), opened().network(pixels[..., ::-1]), atol=1e-4)
    for change, cause in [
        ({"model": {**card.model, "views": 9}}, "views must be from 1 to 8"),
        ({"pipeline": [{**load, "size": 10**6}, *card.pipeline[1:]]}, "too large"),
        ({"model": {**card.model, "backbone": {**TINY, "depths": [10**9]}}}, "more layers"),
    ]:
        with pytest.raises(InputError, match=cause):
            opened(**change)


@pytest.mark.parametrize(("value", "cause"), [(torch.ones(3), "other shapes"), (None, "finite")])
def test_a_damaged_file_is_refused(value, cause, leaf_model, tmp_path):
    stored, name = read_stored(leaf_model["model"]), "backbone.stages.0.0.gamma"
    tensors = {**stored.tensors, name: torch.full([96], torch.nan) if value is None else value}
    save_file(tensors, tmp_path / "bad.safetensors", stored.checkpoint["meta"])
    with pytest.raises(InputError, match=f"{cause}: {name}"):
        apis.open_model(tmp_path / "bad.safetensors")


def test_the_workers_leave_pytorchs_threads_as_they_were():
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(4)
    try:
        pool = network_workers()
        shares = set(pool.map(lambda _: torch.get_num_threads(), range(20)))
        assert shares == {4 // pool._max_workers}
        later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
        later.start()
        later.join()
        assert [*seen, torch.get_num_threads()] == [4, 4]
    finally:
        torch.set_num_threads(before)


def test_a_second_command_reads_the_first_ones_features(
    tiny, leaves, cache, computed, tmp_path, monkeypatch
):
    monkeypatch.setattr("gaeor_mm.apis.fitting.pretrained_extractor", lambda *_: tiny)
    first = apis.fit(leaves, tmp_path / "a.safetensors")
    assert len(computed) == 27  # Each training leaf is relit too.
    moved = shutil.copytree(leaves, tmp_path / "moved")
    again = apis.fit(moved, tmp_path / "b.safetensors")
    report = apis.report(first["model"], leaves, tmp_path / "report.html")
    verdicts = apis.verify(first["model"], leaves / "test").verdicts
    assert len(computed) == 27 and first["ece"] == again["ece"]
    assert first["ece"] == pytest.approx(report["ece"], abs=1e-5)
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert cache.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert apis.verify(first["model"], leaves / "test").verdicts == verdicts
    assert len(computed) == 36


def test_the_cache_notices_each_change(tiny, paths, cache, computed, tmp_path, monkeypatch):
    path = str(shutil.copy(paths[0], tmp_path / "leaf.png"))

    def is_worked_out():
        computed.clear()
        run = Extraction(tiny)
        (found,) = run.cached([path], "")
        missed = bool(computed)
        assert np.array_equal(found.rows, run.vectors(run.read(path).leaves[0].pixels[None]))
        return missed

    assert is_worked_out() and not is_worked_out()
    (key,) = vectors_in(cache)
    content = entries(cache)[key]
    for damaged in (content[:300] + b"\1\2\3" + content[303:], content[:-30], b"", 7, "text"):
        entries(cache)[key] = damaged
        assert is_worked_out()
    shutil.copy(paths[1], path)
    assert is_worked_out()
    tiny.backbone.stages[0][0].gamma.data[0] += 0.5
    assert is_worked_out()
    tiny.spec = replace(tiny.spec, views=1)
    assert is_worked_out() and not is_worked_out()
    for version in ("gaeor_mm.collection.extractor.VERSION", "gaeor_mm.leaves.VERSION"):
        monkeypatch.setattr(version, -1)
        assert is_worked_out() and not is_worked_out()
    tiny.backbone.own = type("UsersLayer", (torch.nn.Identity,), {"__module__": "mine"})()
    assert is_worked_out() and is_worked_out()


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_reading_the_cache_unpickles_nothing(cache, tmp_path):
    store.keep("inside", [np.array(["text", ""]), np.empty((0, 3)), np.array(2.5)])
    assert [own.tolist() for own in store.fetch("inside")] == [["text", ""], [], 2.5]
    entries(cache)["inside"] = pickle.dumps(MakesAFolder(str(tmp_path / "ran")))
    entries(cache)["outside"] = MakesAFolder(str(tmp_path / "ran"))
    assert store.fetch("inside") is None and store.fetch("outside") is None
    assert not (tmp_path / "ran").exists()


def test_a_cache_that_is_unwritable_or_damaged_costs_only_time(tiny, paths, cache, monkeypatch):
    def rows():
        *found, missing = Extraction(tiny).cached([*paths, "missing.png"], "")
        assert isinstance(missing, InputError)
        return [seen.rows for seen in found]

    first = rows()
    for name in ("file/gaeor_mm", "damaged/gaeor_mm/arrays/cache.db"):
        (cache.parent / name).parent.mkdir(parents=True)
        (cache.parent / name).write_text("neither a folder nor a database")
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent / name.partition("/")[0]))
        assert np.array_equal(rows(), first)


def test_a_full_cache_keeps_the_newest(cache, monkeypatch):
    monkeypatch.setattr(store, "LIMIT", 2 * 10**6)
    for number in range(40):
        store.keep(str(number), [np.full(10**5, number, np.uint8)])
    assert store.fetch("39")[0][0] == 39 and store.fetch("0") is None
    assert sum(file.stat().st_size for file in cache.rglob("*.val")) < store.LIMIT
    monkeypatch.setattr(store, "KEEP_FREE", 2**60)
    store.keep("no room", [np.zeros(1)])
    assert not store.holds("no room")


def test_features_that_are_not_finite_get_no_answer_and_are_not_kept(
    tiny, leaves, cache, tmp_path, monkeypatch
):
    monkeypatch.setattr("gaeor_mm.apis.fitting.pretrained_extractor", lambda *_: tiny)
    model = apis.fit(leaves / "train", tmp_path / "m")["model"]
    with monkeypatch.context() as patch:
        forward = Extraction._forward
        patch.setattr(Extraction, "_forward", lambda own, pixels: np.nan * forward(own, pixels))
        for item in apis.predict(model, leaves / "test/cultivar_03"):
            assert not item.labels and "not finite" in item.error
        assert all(item.error for item in apis.verify(model, leaves / "test").verdicts)
        with pytest.raises(InputError, match=r"4\.png: .*not finite"):
            apis.fit(leaves / "test", tmp_path / "n")
    assert apis.fit(leaves / "test", tmp_path / "n")["images"] == 9
