"""The benchmarks' readers, on the real annotation lists."""

import csv
import json
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from mmpretrain.datasets import CUB, StanfordCars
from mmpretrain.registry import DATASETS
from scipy.io import savemat

from gaeor_mm import apis
from gaeor_mm.datasets import ImageSet, INat2017, NABirds, SoyAgeing, StanfordDogs
from gaeor_mm.errors import InputError

UFG = [
    ("cotton80", "COTTON", ["Cotton80/COTTON", "COTTON", "cotton"], (80, 240, 240)),
    ("soylocal", "soybean200", ["SoyLocal/soybean200", "soyloc"], (200, 600, 600)),
    ("soygene", "soybean_gene", ["SoyGene/soybeangene", "soybean_gene"], (1110, 12763, 11143)),
    ("soyglobal", "soybean2000", ["SoyGlobal/soybean2000", "SoyGlobal"], (1938, 5814, 5814)),
    *(
        (
            f"soyageing_{r.lower()}",
            r,
            [f"SoyAgeing/SoyAgeing-{r}/{r}", f"SoyAgeing/{r}", r],
            (198, 990, 990),
        )
        for r in ("R1", "R3", "R4", "R5", "R6")
    ),
]


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def contents(dataset):
    return [
        (item["img_path"], item["gt_label"])
        for item in map(dataset.get_data_info, range(len(dataset)))
    ]


def assert_size(build, expected):
    train, test = build("train"), build("test")
    assert (len(train.CLASSES), len(train), len(test)) == expected
    assert train.CLASSES == test.CLASSES and train.catalog.notes == []
    assert set(train.get_gt_labels()) == set(range(expected[0]))
    return train, test


@pytest.mark.parametrize(("name", "lists", "folders", "size"), UFG)
def test_ufg_sets_under_each_folder_name(name, lists, folders, size, real_lists, tmp_path):
    source = real_lists / "ufg" / "reconstructed" / lists
    for number, folder in enumerate(folders):
        shutil.copytree(source, tmp_path / str(number) / folder)
        cfg = apis.load_config(f"gaeor_swinb_{name}", tmp_path / str(number))
        assert cfg.train_dataloader.dataset.type.lower() == name.partition("_")[0]
        train, _ = assert_size(lambda s, c=cfg: DATASETS.build(c[f"{s}_dataloader"].dataset), size)
    listed = [line.split() for line in (source / "anno/train.txt").read_text().splitlines()]
    images = tmp_path / str(number) / folder / "images"
    assert contents(train) == [(f"{images}/{file}", int(label) - 1) for file, label in listed]


def test_one_stage_is_not_taken_for_another(real_lists):
    with pytest.raises(InputError, match="is SoyAgeing's stage R1, not R3"):
        SoyAgeing(str(real_lists / "ufg/reconstructed/R1"), "R3")


def test_a_benchmark_of_the_wrong_size_is_noted(real_lists):
    dataset = DATASETS.build(
        dict(type="Cotton80", data_root=str(real_lists / "ufg/reconstructed/R1"))
    )
    assert "will not compare" in dataset.catalog.notes[0]


def test_cub_reads_as_mmpretrains_class_does(real_lists):
    root = str(real_lists / "cub")
    for split, ours in zip(
        ("train", "test"), assert_size(lambda s: ImageSet(root, s), (200, 5994, 5794))
    ):
        theirs = CUB(root, split)
        assert contents(ours) == contents(theirs) and tuple(theirs.CLASSES) == ours.CLASSES


@pytest.mark.parametrize("place", [".", "devkit"])
def test_cars_with_the_test_labels_in_either_place(place, real_lists, tmp_path):
    root = shutil.copytree(real_lists / "cars", tmp_path / "cars")
    name = "cars_test_annos_withlabels.mat"
    (root / name).rename(root / place / name)
    _, test = assert_size(lambda split: ImageSet(str(root), split), (196, 8144, 8041))
    listed = rows(root / "kaggle_folder_form/anno_test.csv")
    expected = [(f"{root}/cars_test/{row['image_name']}", int(row["label"]) - 1) for row in listed]
    assert contents(test) == expected


def test_cars_in_one_list_read_as_mmpretrains_class_does(tmp_path):
    cars = [(f"car_ims/{n}.jpg", 1 + n // 2, n % 2) for n in range(2 * 196)]
    columns = [("relative_im_path", object), ("class", object), ("test", object)]
    savemat(tmp_path / "cars_annos.mat", {"annotations": np.array(cars, columns)})
    for split in ("train", "test"):
        ours = ImageSet(str(tmp_path), split)
        theirs = StanfordCars(str(tmp_path), split)
        assert contents(ours) == contents(theirs) and tuple(theirs.CLASSES) == ours.CLASSES


def test_nabirds(real_lists):
    root = str(real_lists / "nabirds")
    train, _ = assert_size(lambda split: NABirds(root, split), (555, 23929, 24633))
    pairs = Counter((int(path.split("/")[-2]), label) for path, label in contents(train))
    assert [label for _, label in sorted(pairs)] == list(range(555))


def test_dogs(real_lists, tmp_path):
    for split, name in (("train", "train_val"), ("test", "test")):
        listed = rows(real_lists / "dogs" / "csv" / f"{name}.csv")
        files = np.array([[row["dir"]] for row in listed], dtype=object)
        labels = np.array([[int(row["class_id"]) + 1] for row in listed], dtype=np.uint8)
        savemat(tmp_path / f"{split}_list.mat", {"file_list": files, "labels": labels})
    _, test = assert_size(lambda split: StanfordDogs(str(tmp_path), split), (120, 12000, 8580))
    assert contents(test) == [(f"{tmp_path}/Images/{r['dir']}", int(r["class_id"])) for r in listed]
    assert test.CLASSES[:2] == ("Chihuahua", "Japanese_spaniel")


def test_inat_joins_on_the_image_id(real_lists, tmp_path):
    names = [row["class_name"] for row in rows(real_lists / "inat2017/classid_classname.csv")]
    for split in ("train", "val"):
        coco = {
            "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
            "images": [{"id": 7 * i, "file_name": f"{split}/{i}.jpg"} for i in range(len(names))],
            "annotations": [{"image_id": 7 * i, "category_id": i} for i in range(len(names))],
        }
        for part in coco.values():
            random.Random(len(split)).shuffle(part)
        coco["annotations"].reverse()
        (tmp_path / f"{split}2017.json").write_text(json.dumps(coco))
    test = INat2017(str(tmp_path), "test")
    assert len(test.CLASSES) == 5089 and test.CLASSES[0] == "Marmota flaviventris"
    assert all(path == f"{tmp_path}/val/{label}.jpg" for path, label in contents(test))


@pytest.mark.parametrize(
    ("name", "size"),
    [("grapevine", (57, 114, 139)), ("leaves40", (40, 120, 400)), ("cub20", (20, 100, 160))],
)
def test_real_images_pass_the_checks(name, size, real_data):
    findings = apis.check(real_data / name)
    assert findings.unreadable + findings.problems == []
    assert_size(lambda split: ImageSet(str(real_data / name), split), size)
