"""Several models on several images in one figure, and MMPretrain's shortcut for one answer."""

import mmpretrain
import pytest
from PIL import Image

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.pages import figures


def test_a_comparison_has_each_models_rows(
    gaeor, gaeor_run, transfg_run, leaves, tmp_path, monkeypatch
):
    drawn, save = [], figures._save
    monkeypatch.setattr(figures, "_save", lambda *given: drawn.append(given[0]) or save(*given))
    images = [leaves / f"test/cultivar_0{number}/4.png" for number in (1, 2)]
    models = [gaeor_run["model"], transfg_run["model"]]
    gaeor("compare", *images, "--models", *models, "--out", tmp_path / "both.png")
    assert Image.open(tmp_path / "both.png").size == (540, 1160)
    panels = drawn[0].axes
    kinds = [axes.get_ylabel().split("\n")[-1] for axes in panels[::2]]
    assert kinds == ["Input", "warped image", "class activation map", "attention"]
    said = [item.labels[0] for model in models for item in apis.predict(model, images)]
    assert [axes.get_title().split()[0] for axes in panels[4:]] == said

    with pytest.raises(InputError, match="1 to 12 images, not 18"):
        apis.compare(models, leaves, tmp_path / "all.png")
    with pytest.raises(InputError, match=r"absent\.png"):
        apis.compare(models, [images[0], tmp_path / "absent.png"], tmp_path / "all.png")
    assert not (tmp_path / "all.png").exists()


def test_inference_model_reads_an_image_as_the_checkpoint_was_trained(
    gaeor_run, swin_config, leaves
):
    image = str(leaves / "test/cultivar_02/4.png")
    (ours,) = apis.predict(gaeor_run["model"], image)
    backbone = apis.load_config(swin_config).model.backbone
    backbone = dict(backbone, _delete_=True)
    for model in (
        mmpretrain.get_model(str(swin_config), gaeor_run["model"]),
        # This config's own pipeline is of 224 px, and the checkpoint's of 56.
        mmpretrain.get_model("gaeor_swint_custom", gaeor_run["model"], backbone=backbone),
        apis.load_model(gaeor_run["model"]),
    ):
        theirs = mmpretrain.inference_model(model, image)
        assert theirs["pred_class"] == ours.labels[0]
        assert theirs["pred_score"] == pytest.approx(ours.probabilities[0], abs=1e-5)
