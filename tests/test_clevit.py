import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope
from support import SWIN, TWO_VIEWS, labelled, logged, scramble, tiny_model, write_config

from gaeor_mm import apis
from gaeor_mm.datasets import ShuffleParts
from gaeor_mm.errors import InputError
from gaeor_mm.models import InstanceTripletLoss
from gaeor_mm.utils.files import CONFIGS


@given(st.integers(1, 5), st.floats(0, 2), st.integers(0, 99))
def test_the_triplet_loss_is_the_mean_over_every_negative(images, margin, seed):
    views = torch.randn(2, images, 3, generator=torch.Generator().manual_seed(seed)).double()
    plain, altered = unit = views / views.norm(dim=2, keepdim=True)
    terms = []
    for own, other in itertools.permutations(range(images), 2):
        for negative in unit[:, other]:
            near, far = ((plain[own] - view).square().sum() for view in (altered[own], negative))
            terms.append(max(float(near - far) + margin, 0))
    found = InstanceTripletLoss(margin, loss_weight=0.5)(*views)
    assert float(found) == pytest.approx(np.mean(terms or [0]) / 2, abs=1e-9)


def test_each_view_is_classified_under_its_own_weight():
    model = scramble(tiny_model("clevit_swinb_cotton80"), 0.05).eval()
    views, samples = torch.randn(2, 2, 3, 56, 56), labelled(0, 3)
    with pytest.raises(InputError, match="needs TwoViews"):
        model.loss(views[0], samples)
    for sample in samples:
        sample.set_metainfo({"img_shape": (56, 56)})
    losses = model.loss(torch.cat([*views], dim=2), samples)
    plain, altered = (model.extract_feat(view) for view in views)
    wanted = {
        "loss_cls": model.head.loss(plain, samples)["loss"],
        "loss_altered": 0.75 * model.head.loss(altered, samples)["loss"],
        "loss_con": InstanceTripletLoss(1.0, 0.5)(plain[0], altered[0]),
    }
    torch.testing.assert_close(losses, wanted)


def test_shuffling_keeps_each_tile_and_takes_every_order():
    image, orders = np.arange(4 * 6 * 3).reshape(4, 6, 3), set()
    np.random.seed(0)

    def tiles(of):
        return [of[y : y + 2, x : x + 3].tolist() for y in (0, 2) for x in (0, 3)]

    for _ in range(300):
        orders.add(tuple(map(tiles(image).index, tiles(ShuffleParts(2)({"img": image})["img"]))))
    assert orders == set(itertools.permutations(range(4)))
    with pytest.raises(InputError, match="4 does not divide"):
        ShuffleParts(4)({"img": image})


def test_the_shipped_pipeline_erases_the_second_view_alone(leaves):
    init_default_scope("mmpretrain")
    steps = Compose(apis.load_config("clevit_swinb_custom").train_dataloader.dataset.pipeline)
    np.random.seed(0)
    pair = steps({"img_path": str(leaves / "train/cultivar_01/1.png")})["inputs"]
    erased = [(view == 128).all(dim=0).float().mean() for view in pair.chunk(2, dim=1)]
    assert pair.shape == (3, 896, 448) and erased[0] < 0.01 and 0.14 < erased[1] < 0.46


@pytest.mark.parametrize("name", [path.stem for path in CONFIGS.glob("gaeor_swinb_*.py")])
def test_it_meets_gaeor_on_the_same_network_and_test_images(name):
    ours, theirs = apis.load_config(name), apis.load_config(name.replace("gaeor", "clevit"))
    assert theirs.model.type == "CLEViT" and theirs.test_dataloader == ours.test_dataloader
    # Each has its own paper's loss: GAEor's names no label smoothing.
    assert (theirs.model.head.loss.pop("smoothing"), ours.model.head.loss.pop("smoothing")) == (
        0.1,
        0,
    )
    assert (theirs.model.backbone, theirs.model.head) == (ours.model.backbone, ours.model.head)


def test_it_trains_and_its_file_predicts(leaves, tmp_path):
    extra = f"{TWO_VIEWS}\ndefault_hooks.update(logger=dict(interval=1))"
    config = write_config(tmp_path, "clevit_swinb_custom", SWIN, extra)
    result = apis.train(config, leaves, tmp_path / "run")
    assert all(value > 0 for value in logged(tmp_path / "run", "loss_con"))
    assert apis.report(result["model"], leaves, tmp_path / "r.html")["top1"] == result["top1"]
