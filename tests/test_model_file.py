import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmpretrain import ImageClassificationInferencer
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
    assert theirs["pred_score"] == pytest.approx(ours.probabilities[0], abs=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: card.update(format=2), "has format 2.*upgrade"),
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
