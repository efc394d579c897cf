import csv
import io
import statistics
from collections import Counter

import pytest
import torch
from support import SWIN, VIT, metrics, noise, table, tiny_model, write_config

from benchmarks import accuracy, geometry
from benchmarks.cost import count_flops
from benchmarks.folds import write_folds
from benchmarks.study import named_recipe
from benchmarks.tables import latex, markdown, print_table
from gaeor_mm.errors import InputError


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
    runs = [float(row[f"run{n}"]) for row in (plain, ours) for n in (1, 2)]
    assert sorted(runs) == pytest.approx(
        sorted(metrics(f)["top1"] for f in tmp_path.glob("*seed0"))
    )
    assert float(ours["top1"]) == pytest.approx((6 * runs[2] + 3 * runs[3]) / 9)
    assert float(ours["deviation"]) == pytest.approx(statistics.stdev(runs[2:]))
    assert float(ours["gain"]) == pytest.approx(float(ours["top1"]) - float(plain["top1"]))
    assert float(ours["low"]) <= float(ours["gain"]) <= float(ours["high"])
    assert int(ours["parameters"]) - int(plain["parameters"]) == 33 + 130
    assert ours["flops"] == plain["flops"]

    geometry.main([recipes[1], *options])
    (figures,) = csv.DictReader(io.StringIO(capfd.readouterr().out))
    assert float(figures["Leaf area"].split("×")[0]) > 1.2
    assert len(list(tmp_path.glob("*seed0"))) == 4
