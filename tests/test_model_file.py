import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmpretrain import ImageClassificationInferencer
from mmpretrain.registry import MODELS
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.weights.stored import read_stored

FIXTURES = Path(__file__).parent / "fixtures" / "format1"
TIMM = {"type": "TIMMBackbone", "model_name": "test_resnet"}


def edited(source, out, change):
    with safe_open(source, "pt") as file:
        card = json.loads(file.metadata()["gaeor_mm"])
    change(card)
    save_file(load_file(source), out, {"gaeor_mm": json.dumps(card)})
    return out


@pytest.mark.parametrize(
    "name", ["gaeor.pth", *(f"{n}.safetensors" for n in ("gaeor", "transfg", "fit", "joined"))]
)
def test_format_1_still_opens_and_predicts_the_same(name):
    """The fixtures stand for users' files: never make them again."""
    labels, probabilities = json.loads((FIXTURES / "expected.json").read_text())[name]
    (prediction,) = apis.predict(FIXTURES / name, FIXTURES / "leaf.png")
    assert prediction.labels == labels
    assert prediction.probabilities == pytest.approx(probabilities, abs=1e-4)


def test_a_model_file_holds_no_path_and_is_readable_like_any_file(gaeor_run, leaves, tmp_path):
    assert str(leaves.parent).encode() not in Path(gaeor_run["model"]).read_bytes()
    (tmp_path / "plain").touch()
    assert os.stat(gaeor_run["model"]).st_mode == (tmp_path / "plain").stat().st_mode


def test_mmpretrains_inferencer_takes_a_loaded_model(any_run, leaves):
    path = str(leaves / "test/cultivar_02/4.png")
    (theirs,) = ImageClassificationInferencer(apis.load_model(any_run["model"]))(path)
    (ours,) = apis.predict(any_run["model"], path)
    assert theirs["pred_class"] == ours.labels[0]
    assert theirs["pred_score"] == pytest.approx(ours.probabilities[0], abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: card.update(format=4), "has format 4.*upgrade"),
        (lambda card: card.pop("classes"), "description is damaged"),
        (lambda card: card["classes"].pop(), "description is damaged"),
        (lambda card: card["model"].update(neck={"type": "os.getcwd"}), "names os.getcwd"),
        (lambda card: card["model"].update(neck={"type": "this"}), "names this"),
        (lambda card: card["model"].update(type="HuggingFaceClassifier"), "names HuggingFace"),
        (lambda card: card["model"]["neck"].update(_scope_="other"), "names _scope_"),
        (
            lambda card: card["model"]["backbone"].update(patch_cfg={"conv_type": "os.getcwd"}),
            "names os",
        ),
        (lambda card: card["pipeline"].append({"type": "os.getcwd"}), "names os.getcwd"),
        (lambda card: card["pipeline"].append({"type": "LoadImageFromFile"}), "names LoadImage"),
        (
            lambda card: card["pipeline"].append(
                {"type": "torchvision/ConvertImageDtype", "dtype": "ones(1)"}
            ),
            "names dtype=",
        ),
        *(
            (lambda card, o=option: card["model"].update(backbone=TIMM | o), "names")
            for option in [
                {"pretrained": True},
                {"checkpoint_path": "x.pth"},
                {"model_name": "hf-hub:owner/model"},
                {"norm_layer": "os.getcwd"},
            ]
        ),
        (
            lambda card: card["model"]["head"].update(type="ArcFaceClsHead", margins="f"),
            "names mar",
        ),
        (lambda card: card["model"]["backbone"]["arch"].update(embed_dims=32), "other shapes"),
        (lambda card: card["model"]["backbone"].update(colour=1), "cannot be built"),
    ],
)
def test_a_tampered_or_newer_file_is_refused(change, message, gaeor_run, tmp_path):
    with pytest.raises(InputError, match=f"m.safetensors: .*{message}"):
        apis.load_model(edited(gaeor_run["model"], tmp_path / "m.safetensors", change))


@pytest.mark.parametrize("name", ["model.safetensors", "epoch_2.pth"])
@pytest.mark.parametrize("share", [0, 0.001, 0.9])
def test_a_truncated_file_is_refused(name, share, gaeor_run, tmp_path):
    path = Path(shutil.copy(Path(gaeor_run["model"]).with_name(name), tmp_path))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match=f"{name}: .*(cut short|not a model file)"):
        apis.load_model(path)


def test_foreign_files_are_refused(leaves, tmp_path):
    save_file({"x": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="is not a gaeor_mm model"):
        apis.load_model(tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="not a model file"):
        apis.load_model(leaves / "test/cultivar_01/4.png")


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_checkpoint_cannot_run_code(tmp_path):
    for payload in (
        Call(os.mkdir, str(tmp_path / "ran")),
        Call(getattr, HistoryBuffer, "__init__"),
    ):
        torch.save({"state_dict": {"x": torch.zeros(1)}, "meta": payload}, tmp_path / "bad.pth")
        with pytest.raises(InputError, match=r"bad\.pth"):
            read_stored(tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


def test_resuming_runs_no_stored_config(gaeor_run, swin_config, leaves, tmp_path):
    checkpoint = read_stored(Path(gaeor_run["model"]).with_name("epoch_2.pth")).checkpoint
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    checkpoint["meta"].update(config=code, cfg=code)
    torch.save(checkpoint, tmp_path / "bad.pth")
    assert (
        apis.train(swin_config, leaves, tmp_path, tmp_path / "bad.pth")["top1"] == gaeor_run["top1"]
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda card: card["model"]["backbone"]["arch"].update(embed_dims=2**14),
        lambda card: card["model"]["backbone"]["arch"].update(depths=[2, 90_000]),
        lambda card: card["model"]["backbone"]["arch"].update(depths=[2, 10**9]),
        lambda card: card["model"]["backbone"].update(window_size=200),
        lambda card: card["pipeline"][0].update(size=10**5),
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(change, gaeor_run, tmp_path, monkeypatch):
    path, build = edited(gaeor_run["model"], tmp_path / "m.safetensors", change), MODELS.build

    def only_shapes(*arguments, **options):
        assert torch.empty(0).is_meta
        return build(*arguments, **options)

    monkeypatch.setattr(MODELS, "build", only_shapes)
    with pytest.raises(InputError, match=r"other shapes|more layers|too large"):
        apis.load_model(path)


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_weights_that_are_not_finite_are_refused(value, gaeor_run, tmp_path):
    stored = read_stored(gaeor_run["model"])
    stored.tensors["head.fc.weight"][1, 2] = value
    save_file(stored.tensors, tmp_path / "m.safetensors", stored.checkpoint["meta"])
    with pytest.raises(InputError, match=r"not finite: head\.fc\.weight"):
        apis.load_model(tmp_path / "m.safetensors")


def test_format_1_says_who_made_it_and_knows_its_pictures(tmp_path):
    names = ("fit", "joined", "gaeor", "transfg")
    cards = [apis.load_model(FIXTURES / f"{name}.safetensors").card for name in names]
    assert [card.made_by for card in cards] == ["fit", "fit", "train", "train"]
    known = hashlib.sha256(repr(Image.open(FIXTURES / "leaf.png").size).encode())
    known.update(Image.open(FIXTURES / "leaf.png").tobytes())
    path = edited(
        FIXTURES / "fit.safetensors",
        tmp_path / "m.safetensors",
        lambda card: card.update(trained_on=known.hexdigest()[:16]),
    )
    assert next(apis.predict(path, FIXTURES / "leaf.png")).trained_on


@pytest.mark.parametrize("name", ["fit.safetensors", "gaeor.safetensors", "gaeor.pth"])
def test_format_2_still_opens_and_predicts_the_same(name):
    """The fixtures stand for users' files: never make them again."""
    folder = FIXTURES.with_name("format2")
    expected = json.loads((folder / "expected.json").read_text())[name]
    for item, (labels, probabilities, trained_on) in zip(
        apis.predict(folder / name, [folder / "sheet.png", folder / "learned.jpg"]),
        expected,
        strict=True,
    ):
        assert (item.labels, item.trained_on) == (labels, trained_on)
        assert item.probabilities == pytest.approx(probabilities, abs=2e-3)


def test_format_3_still_opens_and_predicts_the_same():
    """The fixture stands for users' files: never make it again."""
    folder = FIXTURES.with_name("format3")
    images = [FIXTURES.with_name("format2") / "sheet.png", folder / "learned.png"]
    found = apis.predict(folder / "fit.safetensors", images)
    expected = json.loads((folder / "expected.json").read_text())
    for item, (labels, probabilities, trained_on, trust) in zip(found, expected, strict=True):
        assert (item.labels, item.trained_on, item.trust) == (labels, trained_on, trust)
        assert item.probabilities == pytest.approx(probabilities, abs=2e-3)


def test_a_fit_of_format_2_can_be_added_to(collection, tmp_path):
    old = FIXTURES.with_name("format2") / "fit.safetensors"
    data = shutil.copytree(collection / "test/cultivar_06", tmp_path / "data/new")
    result = apis.add(old, data.parent, tmp_path / "m.safetensors")
    assert (result["classes"], result["images"]) == (4, 9 + 3)
