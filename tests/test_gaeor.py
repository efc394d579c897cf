import inspect
import itertools

import pytest
import torch
from support import labelled, scramble, tiny_model
from torch.utils.flop_counter import FlopCounterMode

from gaeor_mm import apis
from gaeor_mm.collection.pooling import pool_stages
from gaeor_mm.models import ContrastiveClsHead, GAEor, SDANeck
from gaeor_mm.models.activation import class_activation
from gaeor_mm.utils.files import CONFIGS
from gaeor_mm.weights.model_file import build_model

IMAGES = torch.randn(2, 3, 56, 56, generator=torch.Generator().manual_seed(0))
CONTRASTIVE = {
    "head.type": "ContrastiveClsHead",
    "head.contrastive_loss": dict(type="ContrastiveLoss"),
}


def operations(function):
    with FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("config", "terms"),
    [
        ("gaeor_swinb_cotton80", "cls reg dis ang gat"),
        ("ablations/gaeor_baseline", "cls"),
        ("ablations/gaeor_sda", "cls reg"),
        ("ablations/gaeor_gae", "cls dis ang"),
        ("ablations/gaeor_gae_gat", "cls dis ang gat"),
        ("ablations/gaeor_cls_only", "cls"),
        ("ablations/gaeor_no_angle", "cls reg dis gat"),
        ("ablations/gaeor_cam", "cls dis ang gat"),
        ("ablations/gaeor_cartesian", "cls reg dis gat"),
        ("ablations/gaeor_as_printed", "cls reg dis ang gat"),
    ],
)
def test_each_row_has_its_terms_and_no_idle_parameter(config, terms):
    model = scramble(tiny_model(config), 0.02)
    total, logged = model.parse_losses(model(IMAGES, labelled(0, 3), mode="loss"))
    active = {name for name, value in logged.items() if name.startswith("loss_") and value != 0}
    assert active == {f"loss_{term}" for term in terms.split()}
    torch.testing.assert_close(total, sum(logged[name] for name in active))
    total.backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


def settings(name):
    """Each setting of a config under its dotted name. A part that is there counts as one."""

    def flat(value, place):
        if not isinstance(value, dict):
            return {} if value is None else {place: value}
        return {k: v for key in value for k, v in flat(value[key], f"{place}.{key}").items()}

    return flat(apis.load_config(name).to_dict(), "")


FULL = "../gaeor_swinb_cotton80"
ROWS = [
    ("gaeor_baseline", "gaeor_sda", "sda.type"),
    ("gaeor_baseline", "gaeor_gae", "polar_head.type"),
    ("gaeor_gae", "gaeor_gae_gat", "loss_weights.gat"),
    ("gaeor_gae_gat", FULL, "sda.type"),
    ("gaeor_cls_only", "gaeor_sda", "loss_weights.reg"),
    ("gaeor_no_angle", FULL, "loss_weights.ang"),
    ("gaeor_cam", FULL, "sda.feedback"),
    ("gaeor_unmasked", FULL, "polar_head.masked"),
    ("gaeor_no_sd", FULL, "polar_head.centred"),
    ("gaeor_cartesian", FULL, "polar_head.coordinates"),
]


def test_the_rows_of_an_ablation_differ_in_one_thing():
    names = {name for row in ROWS for name in row[:2]}
    assert names ^ {p.stem for p in CONFIGS.glob("ablations/gaeor_*")} == {FULL, "gaeor_as_printed"}
    read = {name: settings(f"ablations/{name}") for name in names}
    for first, second, thing in ROWS:
        keys = read[first] | read[second]
        assert [k for k in keys if read[first].get(k) != read[second].get(k)] == [f".model.{thing}"]


@pytest.mark.parametrize("name", ["gaeor_swinb_soyglobal", "gaeor_swint_custom"])
def test_the_configs_are_the_classes_defaults(name):
    model = apis.load_config(name).model
    assert model.keys() & inspect.signature(GAEor).parameters.keys() == {"sda", "polar_head"}
    assert (model.sda, model.polar_head) == ({"type": "SDANeck"}, {"type": "PolarHead"})
    assert model.head.loss.smoothing == 0


@pytest.mark.parametrize("checkpointed", [False, True])
def test_both_passes_drop_the_same_paths(checkpointed):
    options = {"projected": False, "backbone.with_cp": checkpointed}
    model = tiny_model("gaeor_swinb_custom", **options).train()
    torch.nn.init.zeros_(model.sda.generator.weight)  # The warp is then the identity.
    first, second = (model.loss(IMAGES, labelled(0, 3)) for _ in range(2))
    model.shared_masks = False
    assert first["loss_gat"] < 1e-2 * model.loss(IMAGES, labelled(0, 3))["loss_gat"]
    assert first["loss_cls"] != second["loss_cls"]  # Each step still draws its own.


def test_the_transfer_without_the_warp_is_no_noise_and_can_be_learned():
    model = scramble(tiny_model("ablations/gaeor_gae_gat", **{"backbone.drop_path_rate": 0}), 0.05)
    optimizer = torch.optim.Adam(model.projection_head.parameters(), lr=3e-3)
    gaps = []
    for _ in range(20):
        gaps.append(model.loss(IMAGES, labelled(0, 3))["loss_gat"])
        optimizer.zero_grad()
        gaps[-1].backward(inputs=list(model.projection_head.parameters()))
        optimizer.step()
    assert gaps[-1] < gaps[0] / 2


def test_eq_1_is_the_sum_over_the_papers_batch():
    model = scramble(tiny_model("ablations/gaeor_baseline"), 0.05).eval()
    images, labels = torch.randn(16, 3, 56, 56), torch.arange(16) % 5
    wanted = -model(images).log_softmax(dim=1)[range(16), labels].sum()
    torch.testing.assert_close(model.loss(images, labelled(*labels.tolist()))["loss_cls"], wanted)


@pytest.mark.parametrize("term", ["loss_cls", "loss_reg", "loss_dis", "loss_ang"])
def test_gradients_reach_the_generator(term):
    model = tiny_model("gaeor_swint_custom")
    model.loss(IMAGES, labelled(0, 3))[term].backward()
    assert model.sda.generator.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("detached", [True, False])
def test_transfer_moves_only_the_classification_branch(detached):
    model = scramble(tiny_model("gaeor_swint_custom", gat_detached=detached), 0.05)
    model.loss(IMAGES, labelled(0, 3))["loss_gat"].backward()
    assert (model.sda.generator.weight.grad is None) == detached


@pytest.mark.parametrize("reaches", [False, True])
def test_the_warps_gradient_can_stop_at_the_generator(reaches):
    model = scramble(tiny_model("gaeor_swinb_cotton80", **{"sda.detached": not reaches}), 0.05)
    maps = model.backbone(IMAGES)
    model.amplify(IMAGES, maps, torch.tensor([0, 3])).images.square().sum().backward()
    assert model.sda.generator.weight.grad.abs().sum() > 0
    assert any(p.grad is not None for p in model.backbone.parameters()) == reaches


@pytest.mark.parametrize("config", ["gaeor_swinb_cotton80", "ablations/gaeor_sda"])
def test_the_heads_accuracy_is_logged_for_the_plain_pass(config):
    model = scramble(tiny_model(config, **{"head.cal_acc": True, "head.topk": (1,)}), 0.02).eval()
    first, second = model(IMAGES).argmax(dim=1).tolist()
    _, logged = model.parse_losses(model.loss(IMAGES, labelled(first, int(second == 0))))
    assert logged["accuracy_top-1"] == 50


def test_weights_are_those_of_eq_14():
    model = scramble(tiny_model("gaeor_swint_custom"), 0.05).eval()
    weighted = model.loss(IMAGES, labelled(0, 3))
    model.loss_weights = dict.fromkeys(model.loss_weights, 1)
    plain = model.loss(IMAGES, labelled(0, 3))
    ratios = [
        (weighted[f"loss_{n}"] / plain[f"loss_{n}"]).item()
        for n in ("cls", "reg", "dis", "ang", "gat")
    ]
    assert ratios == pytest.approx([16, 0.3, 0.5, 0.5, 0.5])


def test_prediction_is_the_plain_backbones():
    model, plain = scramble(tiny_model("gaeor_swint_custom")), tiny_model("baseline_swint_custom")
    plain.load_state_dict(model.state_dict(), strict=False)
    model, plain = model.eval(), plain.eval()
    scores = torch.stack([sample.pred_score for sample in model(IMAGES, mode="predict")])
    assert torch.equal(scores, plain(IMAGES, mode="tensor").softmax(dim=1))
    cost = operations(lambda: model(IMAGES, mode="predict"))
    assert cost == operations(lambda: plain(IMAGES)) > 0


@pytest.mark.parametrize("neck", ["GlobalAveragePooling", "StagePooling"])
def test_the_activation_map_is_the_logit_of_each_cell_alone(neck):
    options = {"neck.type": neck, "backbone.out_indices": [0, 1]}
    model = scramble(tiny_model("gaeor_swint_custom", **options)).eval()
    fine, coarse = maps = model.backbone(IMAGES[:1])
    logits = torch.zeros(7, 7)
    for y, x in itertools.product(range(7), repeat=2):
        cell = fine[..., 2 * y : 2 * y + 2, 2 * x : 2 * x + 2], coarse[..., y : y + 1, x : x + 1]
        pooled = model.neck.whiten(pool_stages(cell)) if neck == "StagePooling" else cell[1]
        logits[y, x] = model.head.fc(pooled.flatten(1))[0, 3]
    wanted = (logits - logits.min()) / (logits.max() - logits.min())
    torch.testing.assert_close(class_activation(model, maps, torch.tensor([3]))[0], wanted)


def test_the_warp_is_a_sliver_of_the_arithmetic():
    images, features = torch.zeros(1, 3, 448, 448), torch.zeros(1, 1024, 14, 14)
    assert 0 < operations(lambda: SDANeck(1024)(images, features)) < 5e6


def test_the_contrastive_loss_plugs_into_gaeor_and_a_stock_classifier():
    stock = dict(
        type="ImageClassifier",
        backbone=dict(type="ResNet", depth=18, base_channels=4, stem_channels=4),
        neck=dict(type="GlobalAveragePooling"),
        head=dict(
            type="ContrastiveClsHead",
            num_classes=5,
            in_channels=32,
            contrastive_loss=dict(type="ContrastiveLoss"),
        ),
    )
    for model in (tiny_model("gaeor_swint_custom", **CONTRASTIVE), build_model(stock)):
        assert isinstance(model.head, ContrastiveClsHead)
        losses = model(IMAGES, labelled(1, 1), mode="loss")
        assert losses["loss_con"] > 0 and losses["loss_cls"] > 0


def test_gaeor_runs_on_a_resnet():
    backbone = dict(_delete_=True, type="ResNet", depth=18, base_channels=4, stem_channels=4)
    losses = tiny_model("gaeor_swint_custom", backbone=backbone).loss(IMAGES, labelled(0, 1))
    assert len(losses) == 6 and all(value.isfinite() for value in losses.values())


def test_compiled_passes_share_their_masks_and_compile_once():
    graphs = []
    model = tiny_model("gaeor_swinb_custom", projected=False).train()
    torch.nn.init.zeros_(model.sda.generator.weight)
    torch.compiler.reset()
    loss = torch.compile(model.loss, backend=lambda g, _: graphs.append(g) or g)
    counts = []
    for labels in [(0, 1), (2, 2)]:
        assert loss(torch.randn_like(IMAGES), labelled(*labels))["loss_gat"] < 1e-3
        counts.append(len(graphs))
    assert counts[0] == counts[1] <= 3


@pytest.mark.parametrize("config", ["ablations/gaeor_gae_gat", "transfg_vitb_224"])
def test_the_loss_compiles_to_one_graph_for_good(config):
    graphs = []
    model = tiny_model(config).train()
    torch.compiler.reset()
    loss = torch.compile(model.loss, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    for labels in [(0, 1), (2, 2)]:
        model.parse_losses(loss(torch.randn_like(IMAGES), labelled(*labels)))[0].backward()
    assert len(graphs) == 1
