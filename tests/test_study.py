import csv
import io
import json
import shutil
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from support import ROOT, SWIN, VIT, metrics, noise, table, tiny_model, write_config

from benchmarks import (
    accuracy,
    geometry,
    provenance,
    published,
    runs,
    sensitivity,
    soyageing,
    worker,
)
from benchmarks.cost import count_flops
from benchmarks.folds import write_folds
from benchmarks.provenance import changed_modules, loaded_code
from benchmarks.study import named_recipe
from benchmarks.tables import latex, markdown, print_table
from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.tables import write_table
from gaeor_mm.weights.model_file import build_model


@pytest.fixture
def plants(tmp_path):
    """Three classes of four plants with two images each, and a test image."""
    rows = ["image,label,group,split", f"{noise(tmp_path / 'test.png', 99)},0,other,test"]
    for number in range(24):
        rows.append(
            f"{noise(tmp_path / f'{number}.png', number)},{number // 8},{number // 2},train"
        )
    (tmp_path / "plants.csv").write_text("\n".join(rows))
    return tmp_path / "plants.csv"


@pytest.mark.parametrize("count", [2, 4])
def test_folds_share_out_classes_keep_plants_whole_and_leave_the_test_split(count, plants):
    tested = []
    for rows in map(table, write_folds(plants, count, plants.parent / "folds")):
        test, train = ([r for r in rows if r["split"] == split] for split in ("test", "train"))
        assert Counter(row["label"] for row in test) == dict.fromkeys("012", 8 // count)
        assert not {row["group"] for row in test} & {row["group"] for row in train}
        assert len(rows) == 24
        tested += [row["image"] for row in test]
    assert sorted(tested) == sorted(str(plants.parent / f"{n}.png") for n in range(24))


def test_more_folds_than_plants_are_refused(plants):
    with pytest.raises(InputError, match="for 4 folds, not 5"):
        write_folds(plants, 5, plants.parent / "folds")


def test_flops_include_attention():
    model = tiny_model("baseline_vitb_224").eval().requires_grad_(False)
    width, tokens = VIT["arch"]["embed_dims"], 3 * 3 + 1
    layer = tokens * width * 12 * width + 2 * tokens * tokens * width
    wanted = (tokens - 1) * 3 * 16 * 16 * width + 4 * layer + 5 * width
    assert count_flops(model, torch.zeros(1, 3, 56, 56)) == wanted


def test_names_stay_text_in_each_format(capsys):
    rows = [["Recipe", "Top-1"], ["=a|b_c & 5% [x]", "1.0 ± 2.0"]]
    assert r"| =a\|b_c & 5% \[x] | 1.0 ± 2.0 |" in markdown(rows)
    assert r"=a\textbar{}b\_c \& 5\% {[}x] & 1.0 $\pm$ 2.0 \\" in latex(rows)
    print_table(rows, "csv")
    assert '"\'=a|b_c & 5% [x]"' in capsys.readouterr().out
    assert named_recipe("Twice: vit a=2") == ("Twice", "vit a=2")
    assert named_recipe("vit a={'b': 1}") == ("vit a={'b': 1}",) * 2


def test_a_study_by_folds_reports_its_runs(leaves, tmp_path, capfd, warm_python, monkeypatch):
    monkeypatch.setattr("sys.executable", str(warm_python))
    config = write_config(tmp_path, "gaeor_swinb_custom", SWIN)
    recipes = [f"Plain: {config} model.sda=None model.polar_head=None", f"GAEor: {config}"]
    options = ["--data", str(leaves), "--folds", "2", "--out", str(tmp_path), "--format", "csv"]
    accuracy.main([*recipes, *options])
    plain, ours = csv.DictReader(io.StringIO(capfd.readouterr().out))
    scores = [float(row[f"run{n}"]) for row in (plain, ours) for n in (1, 2)]
    assert sorted(scores) == pytest.approx(
        sorted(metrics(f)["top1"] for f in tmp_path.glob("*seed0"))
    )
    assert float(ours["top1"]) == pytest.approx((6 * scores[2] + 3 * scores[3]) / 9)
    assert float(ours["deviation"]) == pytest.approx(statistics.stdev(scores[2:]))
    assert float(ours["gain"]) == pytest.approx(float(ours["top1"]) - float(plain["top1"]))
    assert float(ours["low"]) <= float(ours["gain"]) <= float(ours["high"])
    assert int(ours["parameters"]) - int(plain["parameters"]) == 33 + 130 + 33 * 32
    assert ours["flops"] == plain["flops"]

    geometry.main([recipes[1], *options])
    (figures,) = csv.DictReader(io.StringIO(capfd.readouterr().out))
    assert 0.8 < float(figures["Leaf area"].split("×")[0]) < 1.2
    assert 0 < float(figures["Transfer's gradient"].split("%")[0]) < 100
    assert len(list(tmp_path.glob("*seed0"))) == 4
    code = json.loads(next(tmp_path.glob("results/*")).read_text())["code"]
    assert "gaeor_mm.models.necks.sda" in code and not {"torch", "json", "mmengine"} & {*code}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The file of a user's own module, which is loaded."""
    path = tmp_path / "lab/own_lab.py"
    path.parent.mkdir()
    path.write_text("WEIGHT = 1\n")
    monkeypatch.syspath_prepend(path.parent)
    __import__("own_lab")
    yield path
    del sys.modules["own_lab"]


def test_code_changes_with_what_it_does_and_not_with_its_comments(lab):
    code = {"own_lab": loaded_code([], time.time())["own_lab"]}
    lab.write_text('''"""A docstring."""\n\nWEIGHT = (1)  # a comment\n''')
    assert changed_modules(code) == []
    for text in ("WEIGHT = 0", "WEIGHT = None", "WEIGHT = 1.0", "WEIGHT = ("):
        lab.write_text(text)
        assert changed_modules(code) == ["own_lab"]
    assert changed_modules({"gone.part": "0"}) == ["gone.part"]
    assert "own_lab" in changed_modules(loaded_code([], since=time.time() - 60))


@pytest.fixture
def trained(lab, monkeypatch):
    """Each started run's folder, and whether it would resume. All name every image rightly."""
    folders = []
    monkeypatch.setattr(
        provenance, "sys", SimpleNamespace(modules={"own_lab": sys.modules["own_lab"]})
    )

    def answer(command, **_):
        data, folder = map(Path, command[command.index("benchmarks.worker") + 2 :][:2])
        folders.append((folder, (folder / "last_checkpoint").exists()))
        rows = ([s.path, s.label, s.label] for s in read_catalog(data).split("test"))
        write_table(folder / "outcomes.csv", ["path", "label", "truth"], rows)
        (folder / worker.CODE).write_text(json.dumps(loaded_code([], time.time())))
        return SimpleNamespace(returncode=0)

    monkeypatch.setattr(runs, "subprocess", SimpleNamespace(run=answer))
    monkeypatch.setattr(runs, "cost_of", lambda *_: None)
    return folders


def test_a_study_says_what_it_reuses_and_why_not(trained, lab, leaves, tmp_path, capsys):
    config, data = write_config(tmp_path, "gaeor_swinb_custom", SWIN), tmp_path / "here/leaves"
    shutil.copytree(leaves, data)

    def said(*more):
        places = ["--data", data, "--out", data.parent / "runs", "--results", tmp_path / "kept"]
        accuracy.main([*map(str, [config, *places]), *more])
        return capsys.readouterr().err

    assert said().endswith("there is no result yet\n")
    # Another machine has the results and the images, elsewhere, and none of the work folders.
    data = data.rename(tmp_path / "leaves")
    first, second = said("--seeds", "0", "1").splitlines()
    assert first.startswith("Reusing") and second.startswith("Training") and len(trained) == 2
    assert all(str(tmp_path / "here") not in p.read_text() for p in tmp_path.glob("kept/*"))

    lab.write_text("WEIGHT = 2\n")
    assert "although its code changed, in own_lab" in said("--reuse-changed") and len(trained) == 2
    (trained[1][0] / "last_checkpoint").write_text("epoch_1.pth")
    assert ": its code changed, in own_lab" in said("--seeds", "1")
    assert trained[2] == (trained[1][0], False)  # It does not resume what other code began.
    config.write_text(config.read_text() + "strict_data = False")
    assert said().endswith("its settings changed\n")
    noise(data / "train/cultivar_01/1.png", 0)
    assert said().endswith("its data changed\n") and len(trained) == 5


def test_fit_is_scored_on_the_images_that_a_config_is(gaeor_run, leaves, tmp_path):
    worker.fit(leaves, tmp_path, [f"base={gaeor_run['model']}", "whole_image=True"])
    ours, theirs = (table(f / "outcomes.csv") for f in (tmp_path, Path(gaeor_run["model"]).parent))
    assert [(r["path"], r["truth"]) for r in ours] == [(r["path"], r["truth"]) for r in theirs]
    found = list(apis.predict(tmp_path / "model.safetensors", [row["path"] for row in ours]))
    assert [item.labels[0] for item in found] == [row["label"] for row in ours]
    assert not any(item.trained_on for item in found)


def ufg_set(folder, classes, each):
    """A set in the UFG layout, whose images are never opened."""
    (folder / "anno").mkdir(parents=True)
    (folder / "images").mkdir()
    for split in ("train", "test"):
        names = [f"{split}{number}.png" for number in range(classes * each)]
        lines = (f"{name} {number % classes + 1}\n" for number, name in enumerate(names))
        (folder / f"anno/{split}.txt").write_text("".join(lines))
        for name in names:
            (folder / "images" / name).write_text(name)
    return folder


def test_a_published_score_stands_beside_its_own_method_and_split(trained, tmp_path, capsys):
    cotton, part = ufg_set(tmp_path / "COTTON", 80, 3), ufg_set(tmp_path / "part", 8, 3)
    recipes = ["ablations/gaeor_gae_gat", "gaeor_swinb_custom model.sda=None", "fit"]
    options = ["--out", str(tmp_path), "--format", "csv", "--seeds", "0", "1"]
    accuracy.main([*recipes, "--data", str(cotton), str(part), *options])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["published"] for row in rows] == ["68.4"] + [""] * 8
    assert (rows[2]["gain"], rows[2]["run2"], len(trained)) == ("0.0", "", 10)


def test_soyageing_takes_any_method(trained, tmp_path, capsys, monkeypatch):
    for stage in soyageing.STAGES:
        ufg_set(tmp_path / stage, 2, 1)
    monkeypatch.setitem(published._SIZES, (2, 2, 2), "SoyAgeing")
    recipes = ["CLE-ViT: clevit_swinb_soyageing_STAGE", "fit"]
    soyageing.main([*recipes, "--data", str(tmp_path), "--out", str(tmp_path / "runs")])
    ours, theirs, fitted = capsys.readouterr().out.splitlines()[2:]
    assert theirs == "| CLE-ViT, published | 80.8 | 83.3 | 84.2 | 86.4 | 76.0 | 82.1 |"
    assert ours.count("100.0") == fitted.count("100.0") == 6 and len(trained) == 10


def test_figure_4_varies_one_weight_at_a_time(trained, swin_config, leaves, tmp_path, capsys):
    places = ["--data", leaves, "--out", tmp_path, "--figure", tmp_path / "4.png"]
    sensitivity.main([*map(str, [swin_config, *places]), "--values", "0.3", "0.5"])
    recipes = [json.loads(path.read_text())["recipe"] for path in tmp_path.glob("results/*")]
    weights = {tuple(float(word.split("=")[1]) for word in r.split()[2:]) for r in recipes}
    usual = (0.3, 0.5, 0.5, 0.5)
    assert weights == {usual, (0.5, 0.5, 0.5, 0.5), (0.3, 0.3, 0.3, 0.5), (0.3, 0.5, 0.5, 0.3)}
    assert len(trained) == 4 and capsys.readouterr().out.count("| 100.0 | 100.0 |") == 3
    assert Image.open(tmp_path / "4.png").size == (1500, 480)


def test_a_study_pools_the_folds_of_one_set_with_the_split_of_another(
    trained, plants, leaves, capsys
):
    folds = ["--folds", 2, "--fold-only", plants, "--out", plants.parent, "--format", "csv"]
    accuracy.main([*map(str, ["fit", "--data", plants, leaves, *folds])])
    results = [json.loads(path.read_text()) for path in plants.parent.glob("results/*")]
    assert sorted(len(result["outcomes"]) for result in results) == [9, 12, 12]
    assert capsys.readouterr().out.splitlines()[-1].count("100.0") == 4


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("benchmarks/trial/*.py")), ids=lambda path: path.stem
)
def test_each_model_of_the_trial_builds(path):
    model = build_model(apis.load_config(path).model)
    assert model.head.fc.in_features == {"short": 160, "short_sgd": 160, "short_swin": 768}.get(
        path.stem, 320
    )
