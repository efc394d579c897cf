"""A curator's work with the default model: plants, claims, audits, additions and the page."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from support import small_cut_outs, table

from gaeor_mm import apis
from gaeor_mm.errors import InputError

NAMES = [f"cultivar_0{n}" for n in range(1, 7)]


@pytest.fixture(scope="module")
def model(leaf_model):
    return apis.load_model(leaf_model["model"])


@pytest.fixture
def stranger(tmp_path):
    image = Image.new("RGB", (200, 200), "white")
    star = [
        (100, 10),
        (120, 75),
        (190, 75),
        (135, 115),
        (160, 185),
        (100, 140),
        (40, 185),
        (65, 115),
        (10, 75),
        (80, 75),
    ]
    ImageDraw.Draw(image).polygon(star, (170, 40, 30))
    image.save(tmp_path / "stranger.png")
    return tmp_path / "stranger.png"


def plants(collection, out, claim=lambda name: name):
    paths = sorted(collection.glob("test/*/*.png"))
    rows = [f"{path},{claim(path.parent.name)},Vine {path.parent.name[-1]}" for path in paths]
    out.write_text("\n".join(["file,accession,vine", *rows]))
    return out


def test_the_model_keeps_no_path_and_tells_the_cultivars_apart(leaf_model, model, collection):
    assert leaf_model["top1"] > 90
    assert collection.parent.name.encode() not in Path(leaf_model["model"]).read_bytes()
    found = list(apis.predict(model, collection / "test"))
    assert sum(item.labels[0] in item.path for item in found) >= 17
    assert all(item.labels[0] == item.likely_set[0] and item.similarity < 1 for item in found)


def test_a_plant_gets_one_answer_that_is_surer(model, collection, tmp_path):
    data = plants(collection, tmp_path / "t.csv")
    pooled, single = list(apis.predict(model, data, by="group")), list(apis.predict(model, data))
    assert [(item.group, item.labels[0]) for item in pooled] == [
        (f"Vine {n[-1]}", n) for n in NAMES
    ]
    assert dict(pooled[0].cells) == {"accession": NAMES[0], "vine": "Vine 1"}
    assert pooled[0].probabilities[0] > sum(item.probabilities[0] for item in single[:3]) / 3


def test_a_stranger_is_not_a_sure_answer_anywhere(gaeor, leaf_model, model, stranger, tmp_path):
    (item,) = apis.predict(model, stranger)
    assert item.unfamiliar and item.probabilities[0] <= 0.5
    assert "resembles no known class" in gaeor("predict", leaf_model["model"], stranger).out
    apis.write_predictions([item], tmp_path / "p.html")
    assert "Not in this collection" in (tmp_path / "p.html").read_text()
    (drawn,) = apis.explain(model, stranger, tmp_path)
    assert "like no known class" in Image.open(drawn.figure).text["Title"]


def test_verify_judges_each_claim(gaeor, leaf_model, collection, tmp_path):
    wrong = {NAMES[0]: NAMES[1], NAMES[1]: "Unheard of"}
    data = plants(collection, tmp_path / "t.csv", lambda name: wrong.get(name, name))
    said = gaeor("verify", leaf_model["model"], data, "--by", "group", "--out", tmp_path / "v.csv")
    rows = table(tmp_path / "v.csv")
    assert (
        list(rows[0])[:4] == ["path", "label", "verdict", "similarity"] and "Unheard of" in said.err
    )
    expected = [("mismatch", NAMES[0]), ("unsure", NAMES[1]), *[("match", "")] * 4]
    assert [(row["verdict"], row["likelier"]) for row in rows] == expected


@pytest.fixture
def mislabelled(collection, tmp_path):
    data = shutil.copytree(collection / "train", tmp_path / "data")
    (data / NAMES[0] / "1.png").rename(data / NAMES[1] / "wrong.png")
    return data


def test_verify_does_not_confirm_a_wrong_label_that_was_learned(leaf_model, mislabelled, tmp_path):
    fitted = apis.fit(mislabelled, tmp_path / "m.safetensors", base=leaf_model["model"], views=1)
    found = {
        Path(item.path).name: item for item in apis.verify(fitted["model"], mislabelled).verdicts
    }
    assert found["wrong.png"].verdict != "match" and found["wrong.png"].likelier == NAMES[0]


def test_audit_finds_a_wrong_label_a_twin_and_a_telling_background(
    gaeor, collection, mislabelled, tmp_path
):
    shutil.copytree(collection / "test" / NAMES[4], mislabelled / "<b>twin")
    for number, folder in enumerate(sorted(mislabelled.iterdir())):
        for path in folder.iterdir():  # Each class gets a mark of its own in the margin.
            image = Image.open(path)
            ImageDraw.Draw(image).rectangle((0, 0, 22 * number + 10, 5), (0, 0, 36 * number))
            image.save(path)
    with small_cut_outs():
        said = gaeor("audit", mislabelled, "--out", tmp_path / "audit", "--dpi", 254)
    suspects = [
        s for s in table(tmp_path / "audit/suspects.csv") if s["label"] not in ("<b>twin", NAMES[4])
    ]
    assert (Path(suspects[0]["path"]).name, suspects[0]["suggested"]) == ("wrong.png", NAMES[0])
    closest = table(tmp_path / "audit/look_alikes.csv")[0]
    assert {closest["label"], closest["other"]} == {"<b>twin", NAMES[4]}
    assert float(re.search(r"background alone scores ([\d.]+)", said.out)[1]) > 60
    assert len(table(tmp_path / "audit/features.csv")) == 27
    assert "goes with the class" in said.out and suspects[0]["strength"] == "strong"
    measures = table(tmp_path / "audit/measures.csv")
    assert sum(int(row["leaves"]) for row in measures) == 27
    assert all(row["unit"] == "mm" and 10 < float(row["length_mean"]) < 14 for row in measures)
    text = (tmp_path / "audit/audit.html").read_text()
    assert "&lt;b&gt;twin" in text and "<b>twin" not in text and tmp_path.name not in text


def test_adding_equals_fitting_everything_and_needs_no_old_image(gaeor_run, collection, tmp_path):
    old, new = shutil.copytree(collection / "train", tmp_path / "old"), tmp_path / "new"
    for path in [*old.glob("cultivar_0[56]/*"), *old.glob("cultivar_01/4.png")]:
        (new / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(new / path.parent.name / path.name)
    first = apis.fit(old, tmp_path / "first.safetensors", base=gaeor_run["model"])["model"]
    shutil.copy(old / "cultivar_01/1.png", new / "cultivar_01/again.png")
    shutil.rmtree(old)
    added = apis.add(first, new, tmp_path / "added.safetensors")
    whole = apis.fit(collection / "train", tmp_path / "whole.safetensors", base=gaeor_run["model"])
    assert (added["classes"], added["images"]) == (6, 24) and "again.png" in " ".join(
        added["notes"]
    )
    heads = [
        torch.nn.functional.normalize(load_file(r["model"])["head.fc.weight"])
        for r in (added, whole)
    ]
    torch.testing.assert_close(*heads, atol=2e-3, rtol=0)

    (new / "cultivar_01/again.png").rename(new / "cultivar_05/again.png")
    with pytest.raises(InputError, match=r"again\.png .* is in the model as cultivar_01"):
        apis.add(first, new, tmp_path / "added.safetensors")
