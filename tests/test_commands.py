"""check, fit, predict, report, explain and export, as a user calls them."""

import json
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from support import ROOT, finish, noise, start, table

from gaeor_mm import apis
from gaeor_mm.inference.evidence import gather_evidence
from gaeor_mm.inference.in_onnx import OnnxPredictor
from gaeor_mm.inference.opening import open_model
from gaeor_mm.inference.quantising import quantise


def probabilities(model, paths):
    found = apis.predict(model, paths)
    return np.array(
        [[p for _, p in sorted(zip(item.labels, item.probabilities))] for item in found]
    )


def evidence(predictor, path):
    return gather_evidence(predictor, predictor.leaves_in(path)[0].pixels, 0)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data.strip())


def test_check_counts_and_sets_the_status(gaeor, leaves, tmp_path):
    lines = [line.split() for line in gaeor("check", leaves).out.splitlines()]
    assert ["cultivar_02", "3", "3"] in lines and ["3", "classes", "9", "9"] in lines
    data = shutil.copytree(leaves, tmp_path / "data")
    (data / "train/cultivar_01/bad.jpg").write_text("no")
    assert "bad.jpg: is not a JPEG" in gaeor("check", data, status=1).out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("check nowhere", "nowhere: no such folder"),
        ("fit {leaves}/train/cultivar_01 --out m", "no images in class folders"),
        ("fit {leaves} --out {model} --base {model}", "is an input too"),
        ("fit {leaves} --out m --weights absent.pth", "absent.pth: no such weights"),
        ("fit {leaves} --out m --base {model} --backbone swint", "brings its own backbone"),
        ("fit {leaves} --out m.onnx", "must end in .safetensors"),
        ("fit {leaves} --out m --label-column x", "only a table has columns"),
        ("add {model} {leaves} --out m", "keeps no features"),
        ("verify {model} {leaves} --out v.csv", "has no calibration"),
        ("predict {model} {leaves} --by leaf", "reads whole images"),
        ("predict absent.safetensors {leaves}", "absent.safetensors: no such model"),
        ("predict {model} .", "holds no JPEG"),
        ("predict {model} {leaves} --device nonsense", "'nonsense' is not available"),
        ("predict {model} {leaves} --out {leaves}/test/cultivar_01/4.png", "must end in .csv"),
        ("report {model} {leaves}/train --out r.html", "trained on every image"),
        ("explain {model} {leaves} --out {model}", "not a writable folder"),
        ("export {model} --out model.bin", "must end in .onnx"),
        ("train no_such_config", "no such config"),
        ("train gaeor_swint_custom", "give --data DIR"),
        ("train gaeor_swinb_cotton80", "data: does not hold Cotton80"),
        ("train transfg_vitb_cub", "data/CUB_200_2011"),
        ("train gaeor_swint_custom --cfg-options oops", "takes KEY=VALUE"),
    ],
)
def test_a_mistake_gets_one_line(arguments, named, gaeor, gaeor_run, leaves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = gaeor(*arguments.format(leaves=leaves, model=gaeor_run["model"]).split(), status=1).err
    assert error.startswith("gaeor: ") and named in error and error.count("\n") == 1


def test_a_name_that_the_terminal_lacks_is_escaped(tmp_path):
    for seed, name in enumerate(["Gewürz", "Merlot"]):
        noise(tmp_path / name / "1.png", seed)
    command = [Path(sys.executable).with_name("gaeor"), "check", tmp_path]
    assert "Gew\\xfcrz" in finish(start(*command, PYTHONIOENCODING="ascii"))


def test_fit_adds_a_cultivar_to_any_base(any_run, leaves, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    for seed, split in enumerate(["train", "train", "test"]):
        noise(data / split / f"new/{seed}.png", seed)
    result = apis.fit(data, tmp_path / "m.safetensors", base=any_run["model"], whole_image=True)
    base, model = apis.load_model(any_run["model"]), apis.load_model(result["model"])
    assert model.card.classes == (*base.card.classes, "new")
    for name, tensor in base.backbone.state_dict().items():
        assert (model.backbone.state_dict()[name] == tensor).all()
    assert next(apis.predict(model, data / "test/new")).labels[0] == "new"


def test_fit_does_not_score_what_its_base_trained_on(gaeor_run, leaves, tmp_path):
    result = apis.fit(leaves / "train", tmp_path / "m.safetensors", base=gaeor_run["model"])
    assert (
        result["top1"] is None and "left out images that the base trained on (9)" in result["notes"]
    )


def test_fit_calibrates_only_on_images_that_are_new_to_its_base(
    gaeor, gaeor_run, fitted_run, leaves, tmp_path
):
    assert "too few images are new to the base" in fitted_run["notes"][0]
    said = gaeor("predict", fitted_run["model"], leaves / "test", "--out", tmp_path / "p.csv")
    assert "cannot tell" in said.err and table(tmp_path / "p.csv")[0]["unfamiliar"] == "unknown"

    # A fit leaves its backbone as it was, so its own images are new to a further fit.
    new = apis.fit(leaves / "test", tmp_path / "new.safetensors", base=gaeor_run["model"])
    again = apis.fit(leaves / "test", tmp_path / "again.safetensors", base=new["model"])
    first, second = (apis.load_model(run["model"]).card for run in (new, again))
    assert first.calibration and second.calibration == first.calibration
    assert (again["images"], again["top1"]) == (9, new["top1"])


def test_fit_takes_one_image_a_class(gaeor_run, tmp_path):
    paths = [noise(tmp_path / f"data/{label}/1.png", seed) for seed, label in enumerate("ab")]
    result = apis.fit(tmp_path / "data", tmp_path / "m.safetensors", base=gaeor_run["model"])
    assert result["untested_classes"] == ["a", "b"] and "uncalibrated" in " ".join(result["notes"])
    assert [item.labels[0] for item in apis.predict(result["model"], paths)] == ["a", "b"]


def test_predict_agrees_with_the_run_and_goes_on_past_a_bad_image(
    gaeor, gaeor_run, leaves, tmp_path
):
    (tmp_path / "bad.png").write_text("no")
    paths = [tmp_path / "bad.png", leaves / "test", tmp_path / "absent.png"]
    error = gaeor("predict", gaeor_run["model"], *paths, "--out", tmp_path / "p.csv", status=1).err
    assert "bad.png: is not" in error and "absent.png: cannot be read" in error
    rows, scored = (
        table(tmp_path / "p.csv"),
        table(Path(gaeor_run["model"]).with_name("outcomes.csv")),
    )
    assert list(rows[0])[:5] == ["path", "label", "probability", "label_2", "probability_2"]
    for row, wanted in zip(rows, scored, strict=True):
        assert (row["path"], row["label"]) == (wanted["path"], wanted["label"])
        assert float(row["probability"]) == pytest.approx(float(wanted["probability"]), abs=1e-5)


def test_names_stay_text_in_a_table_a_page_and_a_figure(gaeor, gaeor_run, leaves, tmp_path):
    names = ["=1+1", "<img src=x>", r"$\frac{$"]
    data = shutil.copytree(leaves, tmp_path / "data")
    for split in ("train", "test"):
        for folder, name in zip(sorted((data / split).iterdir()), names):
            folder.rename(folder.with_name(name))
    (data / "test" / names[0] / "4.png").rename(data / "test" / names[1] / '"><b>.png')
    model = apis.fit(data, tmp_path / "m.safetensors", base=gaeor_run["model"])["model"]

    gaeor("predict", model, data / "test", "--out", tmp_path / "p.csv")
    row = table(tmp_path / "p.csv")[0]
    assert {row["label"], row["label_2"], row["label_3"]} == {"'=1+1", *names[1:]}
    gaeor("report", model, data, "--out", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert set(names) <= set(page.text) and page.links
    assert all(link.startswith(("data:image/jpeg", "data:,", "#")) for link in page.links)
    gaeor("explain", model, data / "test" / names[2] / "4.png", "--out", tmp_path)


def test_the_report_has_the_runs_score(any_run, leaves, tmp_path):
    result = apis.report(any_run["model"], leaves, tmp_path / "r.html")
    assert (result["top1"], result["ece"]) == pytest.approx(
        (any_run["top1"], any_run["ece"]), abs=1e-5
    )
    page = Page(tmp_path / "r.html")
    assert f"{any_run['top1']:.1f}%" in page.text
    assert "circle" in page.tags
    assert (tmp_path / "r.html").read_text().partition('id="photos"')[2].count("<tr") == 1 + 9


def test_explain_draws_each_image_under_its_own_name(any_run, leaves, tmp_path):
    paths = [leaves / f"test/cultivar_0{n}/4.png" for n in (1, 2)] + [tmp_path / "absent.png"]
    first, second, absent = apis.explain(any_run["model"], paths, tmp_path)
    assert (first.figure.name, second.figure.name) == ("4.explained.png", "4-2.explained.png")
    assert absent.figure is None and "absent.png" in absent.error
    assert (
        next(apis.predict(any_run["model"], paths[0])).labels[0]
        in Image.open(first.figure).text["Title"]
    )


def test_the_drawn_parts_and_anchor_are_the_models(gaeor_run, transfg_run, leaves):
    path = str(leaves / "test/cultivar_01/4.png")
    seen = evidence(open_model(transfg_run["model"]), path)
    assert seen.attention.shape == (4, 4) and seen.attention_extent == (2, 50)
    predictor = open_model(transfg_run["model"])
    selected = predictor.model.encode(predictor.inputs(seen.pixels[None])).selected[0, 1:]
    assert {1 + (y - 8) / 12 * 4 + (x - 8) / 12 for x, y, _ in seen.parts} == set(selected.tolist())

    predictor = open_model(gaeor_run["model"])
    seen = evidence(predictor, path)
    inputs = predictor.inputs(seen.pixels[None])
    warped = predictor.model.sda(inputs, predictor.model.backbone(inputs)[-1]).images
    details = predictor.model.projection_head(predictor.model.backbone(warped)[-1])
    strength = details[0].relu().sum(dim=0)
    assert strength[seen.anchor[1], seen.anchor[0]] == strength.max()


def test_an_export_predicts_the_same_at_any_batch(any_run, leaves, tmp_path):
    out = apis.export(any_run["model"], tmp_path / "m.onnx")["model"]
    expected = probabilities(any_run["model"], leaves / "test")
    assert np.allclose(probabilities(out, leaves / "test"), expected, atol=1e-4)
    metadata = onnxruntime.InferenceSession(out).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["cultivar_01", "cultivar_02", "cultivar_03"]
    assert json.loads(metadata["preprocessing"])["center_crop"] == 56
    assert sys.prefix.encode() not in Path(out).read_bytes()


def test_joined_backbones_refit_explain_and_export(leaves, tmp_path):
    base, path = (
        ROOT / "tests/fixtures/format1/joined.safetensors",
        leaves / "test/cultivar_01/4.png",
    )
    model = apis.fit(leaves, tmp_path / "m.safetensors", base=base)["model"]
    assert evidence(open_model(model), str(path)).occlusion.std() > 0
    out = apis.export(model, tmp_path / "m.onnx")["model"]
    assert np.allclose(probabilities(out, leaves), probabilities(model, leaves), atol=1e-4)


# Whitening and a fitted temperature magnify rounding, so the closed-form head has its own bound.
@pytest.mark.parametrize(
    ("neck", "stages", "bound"),
    [("GlobalAveragePooling", [1], 0.02), ("StagePooling", [0, 1], 0.1)],
)
def test_an_int8_export_predicts_without_torch(
    neck, stages, bound, gaeor, swin_config, leaves, tmp_path
):
    options = {"model.neck.type": neck, "model.backbone.out_indices": stages}
    model = apis.train(swin_config, leaves, tmp_path / "run", options=options)["model"]
    gaeor("export", model, "--out", tmp_path / "m.onnx", "--int8")
    assert b"MatMulInteger" in (tmp_path / "m.onnx").read_bytes()
    code = (
        "import sys; from gaeor_mm.cli.main import main; main(); assert 'torch' not in sys.modules"
    )
    arguments = ["predict", tmp_path / "m.onnx", leaves / "test", "--out", tmp_path / "p.csv"]
    finish(start(sys.executable, "-c", code, *arguments))
    expected = probabilities(model, leaves / "test").max(axis=1)
    assert np.allclose(
        [float(r["probability"]) for r in table(tmp_path / "p.csv")], expected, atol=bound
    )


def test_int8_keeps_small_tokens_beside_a_huge_one(tmp_path):
    rng = np.random.default_rng(0)
    tokens, weight = rng.random((1, 6, 64), np.float32), rng.normal(size=(64, 16)).astype("f")
    tokens[0, 0] *= 1000
    graph = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
        g (float[1, 6, 64] x) => (float[1, 6, 16] y) { [product] y = MatMul(x, w) }""")
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    small = quantise(graph, tmp_path / "m.onnx").SerializeToString()
    (found,) = onnxruntime.InferenceSession(small).run(None, {"x": tokens})
    errors = np.linalg.norm(found - tokens @ weight, axis=2) / np.linalg.norm(found, axis=2)
    assert b"MatMulInteger" in small and errors.max() < 0.03


def test_an_export_that_disagrees_is_not_written(gaeor, transfg_run, tmp_path, monkeypatch):
    logits = OnnxPredictor.logits
    monkeypatch.setattr(OnnxPredictor, "logits", lambda self, pixels: -logits(self, pixels))
    assert (
        "not written"
        in gaeor("export", transfg_run["model"], "--out", tmp_path / "m.onnx", status=1).err
    )
    assert list(tmp_path.iterdir()) == []


def test_no_strict_goes_on_past_a_leak_and_says_so(gaeor, gaeor_run, leaves, tmp_path):
    data = shutil.copytree(leaves, tmp_path / "data")
    shutil.copy(data / "test/cultivar_01/4.png", data / "test/cultivar_02/again.png")
    for command in (
        ["fit", data, "--base", gaeor_run["model"], "--out", tmp_path / "m.safetensors"],
        ["report", gaeor_run["model"], data, "--out", tmp_path / "r.html"],
    ):
        assert "different labels" in gaeor(*command, status=1).err and not command[-1].exists()
        said = gaeor(*command, "--no-strict")
        assert "different labels" in said.err and "on 10 images" in said.out
