import pytest
import torch
from PIL import Image
from scipy import ndimage
from support import labelled, scramble, tiny_model

from benchmarks.plain_transfg import PlainTransFG
from gaeor_mm import apis
from gaeor_mm.models.necks.part_selection import push_back
from gaeor_mm.weights.layouts import classifier_state, resized_positions


def twins(size=56, stride=12, **options):
    plain = scramble(PlainTransFG(5, size, stride, 24, 4, 3, dropout=0).double())
    backbone = {"backbone.img_size": size, "backbone.stride": stride, "backbone.drop_rate": 0}
    ours = tiny_model("transfg_vitb_custom", **backbone, **options).double()
    ours.load_state_dict(classifier_state(plain.state_dict()))
    return plain, ours


@pytest.mark.parametrize(
    ("size", "stride", "checkpointed"), [(56, 12, False), (64, 16, True), (300, 12, False)]
)
def test_same_parts_logits_and_gradients_as_the_plain_form(size, stride, checkpointed):
    plain, ours = twins(size, stride, **{"backbone.with_cp": checkpointed})
    images, labels = torch.randn(3, 3, size, size, dtype=torch.float64), [0, 4, 0]
    logits, _, parts = plain(images)
    assert len(parts.unique()) > 2
    assert torch.equal(ours.encode(images).selected[:, 1:], parts)
    torch.testing.assert_close(ours(images), logits)

    plain.loss(images, torch.tensor(labels)).backward()
    ours.parse_losses(ours.loss(images, labelled(*labels)))[0].backward()
    expected = classifier_state({name: p.grad for name, p in plain.named_parameters()})
    torch.testing.assert_close({name: p.grad for name, p in ours.named_parameters()}, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_selection_stays_right_in_half_precision(dtype):
    layers = [tuple(torch.randn(2, 2, 3, 600, 8).to(dtype)) for _ in range(11)]
    product = torch.eye(600, dtype=torch.float64)
    for query, key in layers:
        product = (query.double() @ key.double().mT / 8**0.5).softmax(dim=-1) @ product
    with torch.autocast("cpu", dtype):
        selected, attention = tiny_model("transfg_vitb_custom").part_selection(layers)
    torch.testing.assert_close(attention, product[:, :, 0, 1:].float(), rtol=1e-4, atol=0)
    assert torch.equal(selected[:, 1:], product[:, :, 0, 1:].argmax(dim=-1) + 1)


def test_pushing_back_keeps_a_distribution():
    row = torch.rand(2, 3, 1, 10).softmax(dim=-1)
    pushed = push_back(row, *torch.randn(2, 2, 3, 10, 4))
    torch.testing.assert_close(pushed.sum(dim=-1), torch.ones(2, 3, 1))


@pytest.mark.parametrize(("size", "tokens"), [(448, 1370), (304, 626), (224, 325)])
def test_overlapping_patches_follow_eq_1(size, tokens):
    backbone = tiny_model("transfg_vitb_custom").backbone
    assert backbone.embed(torch.zeros(1, 3, size, size))[0].shape[1] == tokens


def test_positions_are_resized_linearly_with_corners_aligned():
    table = torch.randn(1, 197, 2)
    mode = tiny_model("transfg_vitb_custom").backbone.interpolate_mode
    resized = resized_positions(table, (37, 37), mode)
    expected = ndimage.zoom(table[0, 1:].view(14, 14, 2).numpy(), (37 / 14, 37 / 14, 1), order=1)
    torch.testing.assert_close(
        resized[0, 1:], torch.tensor(expected).flatten(0, 1), atol=1e-4, rtol=0
    )
    assert torch.equal(resized[:, 0], table[:, 0])


def test_the_last_layer_can_start_afresh(tmp_path):
    source = scramble(tiny_model("transfg_vitb_custom")).backbone.state_dict()
    torch.save(source, tmp_path / "vit.pth")
    start = dict(_delete_=True, type="Pretrained", checkpoint=str(tmp_path / "vit.pth"))
    model = tiny_model("transfg_vitb_custom", fresh_last_layer=True, **{"backbone.init_cfg": start})
    changed = {n for n, t in model.backbone.state_dict().items() if not torch.equal(t, source[n])}
    assert changed == {name for name in source if name.startswith("layers.3.")}


def test_a_checkpoint_of_the_authors_code_is_scored(vit_config, leaves, tmp_path):
    plain = scramble(PlainTransFG(3, 56, 12, 24, 4, 3)).eval()
    torch.save({"model": plain.state_dict()}, tmp_path / "authors.bin")
    apis.test(vit_config, tmp_path / "authors.bin", leaves, tmp_path)
    path, _, probability, _ = (tmp_path / "outcomes.csv").read_text().splitlines()[1].split(",")

    from torchvision.transforms.functional import normalize, to_tensor

    image = to_tensor(Image.open(path.strip('"')).resize((63, 63)))[:, 4:60, 4:60]
    logits = plain(normalize(image, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[None])[0]
    assert float(probability) == pytest.approx(logits.softmax(dim=1).max().item(), abs=1e-4)


def test_dropout_is_where_the_authors_have_it_and_keeps_the_mean():
    backbone = tiny_model("transfg_vitb_224").backbone
    active = {name: m for name, m in backbone.named_modules() if getattr(m, "p", 0)}
    assert len(active) == 1 + 2 * len(backbone.layers)
    assert all(name == "drop_after_pos" or ".ffn." in name for name in active)
    dropout, ones = active["drop_after_pos"], torch.ones(100_000)
    dropped = dropout.train()(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones).equal(ones)
