import csv
import io
import itertools
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import noise

from gaeor_mm import apis
from gaeor_mm.datasets import ImageSet
from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Sample, clean_name
from gaeor_mm.scans.layouts.table import write_split
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import make_folds, seeded_split, with_split

CLEAN = "image,label,split\na/1.png,007,train\na/2.png,NA,train\na/3.png,Aligoté,test\n"
names = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=8)
names = names.map(clean_name).filter(bool)


def tree(root, *paths):
    for seed, path in enumerate(paths):
        noise(root / path, seed)
    return root


def listed(data, root):
    return [
        (str(Path(s.path).relative_to(root)), s.label, s.split) for s in read_catalog(data).samples
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n,,\n\n"),
        "Vineyard scans, 2026;;\n\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("image,label,split", "File Name,CULTIVAR,Set").replace("train", "Training"),
        CLEAN.replace("a/", "A\\").replace("png", "PNG"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace(".png", "").replace("image,label", "Photo,Accession No."),
        CLEAN.replace("a/", "D:\\Trial 26\\a\\").replace("image,label", "image_id,Genotype"),
        CLEAN.replace("a/", "/Users/someone/a/").replace("NA", "N\u200bA"),
        "".join(f",{line},note\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    tree(tmp_path, "a/1.png", "a/2.png", "a/3.png")
    (tmp_path / "t.csv").write_bytes(text.encode())
    expected = [
        ("a/1.png", "007", "train"),
        ("a/2.png", "NA", "train"),
        ("a/3.png", "Aligoté", "test"),
    ]
    assert listed(tmp_path / "t.csv", tmp_path) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.png,x\n", "no header row"),
        (b"", "no header row"),
        (b"image,label\n", "no rows"),
        (b"image,label\na.png,\n", "line 2: has no label"),
        (b"image,label\na.png,Pinot, noir\n", "line 2: has more cells"),
        (b'image,label\na.png,"x\nb.png,y\n', "quote left open"),
        (b"image,label,split\na.png,x,dev\n", "'dev' is not train"),
        (b"image,label,split\na.png,x,train\nb.png,x,\n", "line 3: has no split"),
        (b"image,cultivar,species\na.png,x,y\n", "could each be the label"),
        (b"image,label,plant,plot\na.png,x,1,2\n", "could each be the group"),
        (b"image,species,accession\na.png,x,y\nb.png,v,w\n", "give --label-column"),
        (b"Nr,Sorte,Bild\n1,x,a.png\n", "It has 'Nr', 'Sorte', 'Bild'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read_catalog(tmp_path / "t.csv")


@given(
    st.lists(names, min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_label_survives_any_dialect_and_a_saved_split(tmp_path_factory, labels, delimiter, end):
    folder, text = tmp_path_factory.mktemp("table"), io.StringIO()
    labels = [label for label in labels if label[0] != "'"] or ["=1+1"]
    rows = [["image", "label"], *([f"{i}.png", label] for i, label in enumerate(labels))]
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    (folder / "t.csv").write_bytes(text.getvalue().encode())
    samples = with_split(read_catalog(folder / "t.csv")).samples
    assert [sample.label for sample in samples] == labels
    write_split(folder / "split.csv", samples)
    assert read_catalog(folder / "split.csv").samples == samples


@given(
    st.lists(st.integers(1, 30), min_size=1),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_any_ufg_list(tmp_path_factory, labels, gap, end):
    root = tmp_path_factory.mktemp("ufg")
    (root / "anno").mkdir()
    text = "".join(f"leaf {i}.png{gap}{label}{end}" for i, label in enumerate(labels))
    (root / "anno/train.txt").write_bytes(text.encode("utf-8-sig"))
    assert listed(root, root) == [
        (f"images/leaf {i}.png", str(n), "train") for i, n in enumerate(labels)
    ]
    assert read_catalog(root).classes == tuple(map(str, sorted(set(labels))))


@pytest.mark.parametrize(
    ("train", "classes", "message"),
    [
        ("a.png 0\n", None, "line 1: the label is 0"),
        ("a.png 1\nb.png\n", None, "line 2: expected"),
        ("a.png 3\n", "x\ny\n", "has 2 names, but the labels run to 3"),
        ("a.png 1\nb.png 2\n", "Cultivars\nx\ny\n", "no title"),
        ("a.png 1\nb.png 2\n", "Trial\nCultivar\nx\ny\n", "no title"),
        ("a.png 1\nb.png 2\n", "x\nx\n", "more than one class the name x"),
    ],
)
def test_faulty_ufg_lists_are_refused(train, classes, message, tmp_path):
    (tmp_path / "anno").mkdir()
    (tmp_path / "anno/train.txt").write_text(train)
    if classes:
        (tmp_path / "classes.txt").write_text(classes)
    with pytest.raises(InputError, match=message):
        read_catalog(tmp_path)


def test_a_val_list_that_repeats_the_test_list_is_no_val_split(tmp_path):
    (tmp_path / "anno").mkdir()
    for split, text in dict(train="a 1\n", val="b 1\nc 1\n", test="c 1\nb 1\n").items():
        (tmp_path / f"anno/{split}.txt").write_text(text)
    assert read_catalog(tmp_path).split("val") == []


def test_labels_do_not_shift_where_a_split_lacks_a_class(tmp_path):
    tree(tmp_path, "Train/a/1.png", "Train/b/1.png", "Train/c/deep/1.PNG", "TEST/c/2.png")
    test = ImageSet(str(tmp_path), "test")
    assert test.CLASSES == ("a", "b", "c") and test.get_gt_labels().tolist() == [2]


def test_clutter_is_passed_over_and_the_rest_is_named(tmp_path):
    tree(
        tmp_path,
        "葡萄/叶.JPG",
        "b/1.tif",
        "b/._1.tif",
        ".trash/b/2.png",
        "__MACOSX/b/1.png",
        "map.png",
    )
    for name in ("b/Thumbs.db", "b/leaf.cr2"):
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert listed(tmp_path, tmp_path) == [
        ("b/1.tif", "b", ""),
        ("葡萄/叶.JPG", "葡萄", ""),
    ]
    notes = " ".join(read_catalog(tmp_path).notes)
    assert "map.png" in notes and "leaf.cr2" in notes and "Thumbs" not in notes


def test_splits_beside_classes_are_refused(tmp_path):
    with pytest.raises(InputError, match="has images in b as well as in train"):
        read_catalog(tree(tmp_path, "train/a/1.png", "b/1.png"))


@given(
    st.lists(
        st.tuples(st.sampled_from("abcd"), st.sampled_from(["", "", "p", "q", "r"])), min_size=1
    ),
    st.randoms(),
)
def test_the_split_keeps_groups_whole_and_every_class_in_training(rows, rng):
    samples = [Sample(f"x/{i}.png", label, "", group) for i, (label, group) in enumerate(rows)]
    split = seeded_split(samples, {})
    sides = defaultdict(set)
    for sample in split:
        sides[sample.group or sample.path].add(sample.split)
    assert all(len(side) == 1 for side in sides.values())
    assert {s.label for s in split if s.split == "train"} == {s.label for s in samples}
    rng.shuffle(samples)
    assert set(seeded_split(samples, {})) == set(split)


def test_the_split_holds_out_a_quarter_and_survives_a_new_class():
    sizes = dict(a=1, b=2, c=3, d=8, e=20)
    samples = [Sample(f"{label}/{i}.png", label) for label, n in sizes.items() for i in range(n)]
    split = seeded_split(samples, {})
    assert Counter(s.label for s in split if s.split == "test") == dict(b=1, c=1, d=2, e=5)
    assert seeded_split(samples[:-20], {}) == split[:-20]


def test_check_names_each_kind_of_problem(tmp_path):
    tree(tmp_path, "train/a/1.png", "train/b/1.png", "train/B/1.png", "test/new/1.png")
    noise(tmp_path / "test/a/copy.bmp", 0)
    noise(tmp_path / "train/a/of_b.tif", 1)
    (tmp_path / "train/a/cut.png").write_bytes((tmp_path / "train/a/1.png").read_bytes()[:200])
    findings = apis.check(tmp_path)
    assert len(findings.unreadable) == 1 and "cut.png" in findings.unreadable[0]
    expected = [
        ("different splits", "copy.bmp"),
        ("different labels", "of_b.tif"),
        ("letter case", "'B'"),
        ("no training image", "'new'"),
    ]
    assert len(findings.problems) == len(expected)
    for cause, name in expected:
        assert any(cause in problem and name in problem for problem in findings.problems)
    assert findings.counts()["a"] == {"train": 3, "test": 1}


@pytest.mark.parametrize(("encoding", "named"), [("cp1252", "windows-1252"), ("utf-16", "utf-16")])
def test_excels_encodings_are_read_and_named(encoding, named, tmp_path):
    (tmp_path / "t.txt").write_bytes(CLEAN.replace(",", "\t").encode(encoding))
    catalog = read_catalog(tmp_path / "t.txt")
    assert catalog.classes == ("007", "Aligoté", "NA") and named in catalog.notes[0]


def test_a_workbook_reads_as_it_shows(tmp_path):
    tree(tmp_path, "images/12.png", "images/13.jpg")
    book = openpyxl.Workbook()
    book.active.append(["About this trial"])
    sheet = book.create_sheet("Leaves")
    for row in (["Vineyard 2026"], [], ["Image ID", "Accession"], [12, 7], [], [13.0, "Aligoté"]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    expected = [("images/12.png", "007", ""), ("images/13.jpg", "Aligoté", "")]
    assert listed(tmp_path / "t.xlsx", tmp_path) == expected
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'Leaves', 'Leaves Copy' each list images"):
        read_catalog(tmp_path / "t.xlsx")


@pytest.mark.parametrize("plant", ["Plant No.", "vine", "Tree #", "plant_id", "Plot (2026)"])
def test_breeders_columns_are_used_or_named(plant, tmp_path):
    text = f"File,Species,Accession,{plant},Notes\na.png,Vitis,x,K60,\nb.png,Vitis,y,k60,torn\n"
    (tmp_path / "t.csv").write_text(text)
    catalog = read_catalog(tmp_path / "t.csv")
    assert [(s.label, s.group) for s in catalog.samples] == [("x", "K60"), ("y", "K60")]
    assert catalog.read_as.endswith(f"{plant!r} as the group; ignored 'Species', 'Notes'")
    chosen = read_catalog(tmp_path / "t.csv", {"label_column": "species", "group_column": "Notes"})
    assert [(s.label, s.group) for s in chosen.samples] == [("Vitis", ""), ("Vitis", "torn")]
    assert not read_catalog(tmp_path / "t.csv", {"group_column": "none"}).samples[0].group


def test_names_that_could_be_two_files_are_refused(tmp_path):
    tree(tmp_path, "1.png", "1.tif", "2.png")
    for rows, cause in [
        ("1,x", "could be 1.png, 1.tif"),
        ("C:/a/2.png,a\nC:/b/2.png,b", "earlier line"),
    ]:
        (tmp_path / "t.csv").write_text(f"image,label\n{rows}\n")
        with pytest.raises(InputError, match=cause):
            read_catalog(tmp_path / "t.csv")


@pytest.mark.parametrize("form", ["{c}/{s}/1.png", "{s}_set/{c}/1.png", "{s}ing Data/{c}/x/1.png"])
def test_splits_above_or_inside_the_classes(form, tmp_path):
    rows = [(form.format(c=c, s=s), c, s) for c in "ab" for s in ("test", "train")]
    assert sorted(listed(tree(tmp_path, *(row[0] for row in rows)), tmp_path)) == sorted(rows)


@pytest.mark.parametrize("outer", [("2025", "2026"), ("Davis", "Geneva")])
def test_nested_folders_that_read_two_ways_are_refused(outer, tmp_path):
    tree(tmp_path, *(f"{place}/{name}/1.png" for place in outer for name in ("Merlot", "Syrah")))
    with pytest.raises(InputError, match=f"could be {outer[0]}, .* or Merlot, Syrah"):
        read_catalog(tmp_path)
    assert read_catalog(tmp_path, {"class_level": 2}).classes == ("Merlot", "Syrah")
    assert read_catalog(tmp_path, {"class_level": 1}).classes == outer


def test_the_split_counts_each_file_and_keeps_copies_together(tmp_path):
    tree(tmp_path, *(f"{label}/leaf{n}/scan.png" for label in "ab" for n in range(4)))
    assert len(with_split(read_catalog(tmp_path)).split("test")) == 2
    for path in list(tmp_path.rglob("scan.png")):
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path.with_name("copy.bmp"))
    test = with_split(read_catalog(tmp_path)).split("test")
    assert sorted(Counter(Path(sample.path).parent for sample in test).values()) == [2, 2]


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["", *"pqrstu"]), st.integers(0, 30)),
        min_size=1,
    )
)
def test_folds_keep_copies_together_and_groups_unless_they_say_so(rows):
    samples = [Sample(f"{i}.png", label, "", group) for i, (label, group, _) in enumerate(rows)]
    folds = make_folds(samples, {sample.path: row[2] for sample, row in zip(samples, rows)})
    for (first, own), (second, other) in itertools.combinations(zip(rows, folds.fold), 2):
        grouped = first[1] and first[1] == second[1] and not folds.within_groups
        assert own == other or not (first[2] == second[2] or grouped)


def test_each_fold_takes_one_leaf_or_one_plant_of_every_class():
    leaves = [Sample(f"{c}/{n}", c) for c in "abc" for n in range(3)]
    assert make_folds(leaves, {}).fold.tolist() == [0, 1, 2] * 3
    plants = [Sample(f"{c}/{n}", c, "", f"{c}{n // 2}") for c in "ab" for n in range(4)]
    assert make_folds(plants, {}).fold.tolist() == [0, 0, 1, 1] * 2
    within = make_folds([sample._replace(group=sample.label) for sample in leaves], {})
    assert within.fold.tolist() == [0, 1, 2] * 3 and within.within_groups == 3


def test_spellings_of_one_name_are_a_problem(tmp_path):
    names = ["Gewürztraminer", "Gewurztraminer", "Pinot noir", "Pinot-Noir", "1-12", "11-2"]
    problems = apis.check(tree(tmp_path, *(f"{name}/1.png" for name in names))).problems
    assert len(problems) == 2 and "Gewurz" in problems[0] and "Pinot-Noir" in problems[1]
