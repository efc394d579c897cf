"""Every image is learned, no leak passes, and nothing is overwritten or passed over."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from PIL import Image
from safetensors.torch import load_file
from support import assert_identical, table

from gaeor_mm import apis
from gaeor_mm.errors import InputError


@pytest.fixture
def fit(gaeor_run, tmp_path):
    def run(data, name="m", **options):
        return apis.fit(data, tmp_path / f"{name}.safetensors", base=gaeor_run["model"], **options)

    return run


def listing(folder, out, header, cells):
    rows = [f"{path},{path.parent.name},{cells(path)}" for path in sorted(folder.rglob("*.png"))]
    out.write_text("\n".join([f"image,label,{header}", *rows]))
    return out


def test_with_no_split_all_is_learned_and_cross_validated(fit, collection, tmp_path):
    shutil.copytree(collection / "train", tmp_path / "data/train")
    plain, under_train = fit(collection / "train", "a"), fit(tmp_path / "data", "b")
    assert_identical(load_file(plain["model"]), load_file(under_train["model"]))
    assert (plain["images"], plain["cross_validated"]) == (24, True)
    assert plain["top1"] == under_train["top1"] and "an image a class fewer" in plain["notes"][1]
    assert all(item.trained_on for item in apis.predict(plain["model"], collection / "train"))
    assert not any(item.trained_on for item in apis.predict(plain["model"], collection / "test"))

    shown = apis.report(plain["model"], collection / "train", tmp_path / "r.html")
    assert all(shown[key] == plain[key] for key in ("top1", "top5", "ece", "images"))
    assert "an image a cultivar fewer" in (tmp_path / "r.html").read_text()


def test_a_score_within_plants_or_across_torn_groups_says_so(fit, collection, tmp_path):
    one_plant = listing(collection / "train", tmp_path / "a.csv", "vine", lambda p: p.parent.name)
    torn = listing(collection, tmp_path / "b.csv", "split,vine", lambda p: f"{p.parts[-3]},Vine A")
    for data, said in [
        (one_plant, "score is within plants"),
        (torn, "flatters a score (1): Vine A"),
    ]:
        fitted = fit(data)
        for result in (fitted, apis.report(fitted["model"], data, tmp_path / "r.html")):
            assert any(said in note for note in result["notes"])
        page = (tmp_path / "r.html").read_text()
        assert said in page and collection.parent.name not in page


def test_a_picture_saved_again_never_scores(fit, collection, tmp_path):
    data = shutil.copytree(collection, tmp_path / "data")
    again = Image.open(data / "train/cultivar_01/1.png").transpose(Image.Transpose.TRANSPOSE)
    again.resize((120, 120)).save(data / "test/cultivar_01/again.jpg")
    with pytest.raises(InputError, match=r"same picture is in different splits.*again\.jpg"):
        fit(data)
    every = listing(data / "test", tmp_path / "t.csv", "note", lambda _: "")
    every.write_text(f"{every.read_text()}\n{data}/test/cultivar_01/again.jpg,cultivar_01,")
    result = apis.report(fit(collection)["model"], every, tmp_path / "r.html")
    assert result["images"] == 18 and "trained on (1): cultivar_01/again.jpg" in result["notes"][0]


def test_a_class_that_the_model_lacks_is_listed(gaeor_run, collection, tmp_path):
    result = apis.report(gaeor_run["model"], collection, tmp_path / "r.html")
    assert result["images"] == 9 and "lacks: cultivar_04, cultivar_05" in result["notes"][0]


def test_no_output_replaces_a_file_of_anyone_else(
    gaeor, gaeor_run, fitted_run, collection, tmp_path
):
    model, image = fitted_run["model"], collection / "test/cultivar_01/5.png"
    labels = listing(collection / "test", tmp_path / "labels.csv", "probability", lambda _: 1)
    labels.write_text(labels.read_text().replace("image,", "path,"))
    tuned = shutil.copy(gaeor_run["model"], tmp_path / "tuned.safetensors")
    outcomes = shutil.copy(Path(gaeor_run["model"]).with_name("outcomes.csv"), tmp_path)
    for name in ("a.html", "a.onnx", "a.xlsx", "5.explained.png", "leaves.csv", "suspects.csv"):
        (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for *command, out in [
        ("predict", model, image, labels),
        ("predict", model, image, outcomes),
        ("predict", model, image, tmp_path / "a.xlsx"),
        ("predict", model, image, tmp_path / "a.html"),
        ("verify", model, collection, labels),
        ("fit", collection, tuned),
        ("add", model, collection, tuned),
        ("report", model, collection, tmp_path / "a.html"),
        ("export", model, tmp_path / "a.onnx"),
        ("explain", model, image, tmp_path),
        ("leaves", image, tmp_path),
        ("audit", collection, tmp_path),
    ]:
        assert "not this command's own" in gaeor(*command, "--out", out, status=1).err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.xlsx", "p.html"])
def test_predict_replaces_its_own_output(name, gaeor, fitted_run, leaves, tmp_path):
    for _ in range(2):
        said = gaeor("predict", fitted_run["model"], leaves / "test", "--out", tmp_path / name)
        assert "Wrote 9 predictions" in said.out


def test_a_table_that_was_edited_since_is_kept(gaeor, fitted_run, leaves, tmp_path):
    out = tmp_path / "p.csv"
    gaeor("predict", fitted_run["model"], leaves / "test", "--out", out)
    out.write_text(out.read_text().replace('"', ""))  # as a spreadsheet saves it
    gaeor("predict", fitted_run["model"], leaves / "test", "--out", out, status=1)


def test_a_tables_columns_come_through_as_text(gaeor, fitted_run, leaves, tmp_path):
    data = listing(leaves / "test", tmp_path / "t.csv", "Récolte", lambda _: "=1+1")
    for name in ("p.csv", "p.xlsx"):
        gaeor("predict", fitted_run["model"], data, "--out", tmp_path / name)
    assert (tmp_path / "p.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,label,probability")
    row = table(tmp_path / "p.csv")[0]
    assert (row["given_label"], row["Récolte"]) == ("cultivar_01", "'=1+1")
    cell = list(openpyxl.load_workbook(tmp_path / "p.xlsx").active.rows)[1][-1]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_predict_names_what_it_passes_over(gaeor, fitted_run, leaves, tmp_path):
    shutil.copy(leaves / "test/cultivar_01/4.png", tmp_path)
    (tmp_path / "raw.cr2").write_text("raw")
    gaeor("explain", fitted_run["model"], tmp_path, "--out", tmp_path)
    said = gaeor("predict", fitted_run["model"], tmp_path)
    assert len(said.out.splitlines()) == 1 and "raw.cr2" in said.err and "4.explained" in said.err


def test_a_test_run_names_torn_groups(gaeor_run, swin_config, leaves, tmp_path):
    torn = listing(leaves, tmp_path / "t.csv", "split,vine", lambda p: f"{p.parts[-3]},Vine A")
    assert "Vine A" in apis.test(swin_config, gaeor_run["model"], torn, tmp_path)["notes"][0]
