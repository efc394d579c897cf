import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import timm
import torch
import transformers
from mmpretrain.models import ConvNeXt, SwinTransformer
from safetensors.torch import save_file
from support import finish, labelled, scramble, start

from gaeor_mm import apis
from gaeor_mm.collection.pooling import normed_cells
from gaeor_mm.errors import InputError
from gaeor_mm.models import FusedSwin, FusedViT, MapConvNeXt
from gaeor_mm.weights.extractors import PRESETS, SOURCES, pretrained_extractor
from gaeor_mm.weights.hub import REVISIONS
from gaeor_mm.weights.model_file import build_model
from gaeor_mm.weights.pretrained import load_backbone, locate

SWIN_T = "microsoft/swin-tiny-patch4-window7-224"
# Swin-B's depths and heads, and so all of its keys, at an eighth of its width.
DEPTHS, HEADS = [2, 2, 18, 2], [4, 8, 16, 32]
NARROW = dict(embed_dims=16, depths=DEPTHS, num_heads=HEADS)


def configured(name, **options):
    model = build_model(apis.load_config(name, options=options).model)
    model.init_weights()
    return model.eval()


@pytest.mark.parametrize("size", [224, 448])
@torch.no_grad()
def test_swin_t_matches_transformers(size):
    images = torch.randn(1, 3, size, size)
    ours = configured("gaeor_swint_custom").backbone(images)[-1].flatten(2).mT
    theirs = transformers.SwinModel.from_pretrained(SWIN_T, use_kernels=False).eval()
    torch.testing.assert_close(ours, theirs(images).last_hidden_state, atol=1e-4, rtol=0)


@torch.no_grad()
def test_vit_b_matches_transformers():
    images, name = torch.randn(1, 3, 224, 224), "google/vit-base-patch16-224-in21k"
    ours = configured("baseline_vitb_224").backbone(images)[-1]
    theirs = transformers.ViTModel.from_pretrained(name, layer_norm_eps=1e-6).eval()
    torch.testing.assert_close(ours, theirs(images).last_hidden_state[:, 0], atol=1e-4, rtol=0)


@torch.no_grad()
def test_dinov2_matches_transformers():
    images = torch.randn(1, 3, 224, 224)
    ours = pretrained_extractor("dinov2").backbone(images)[-1]
    theirs = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    torch.testing.assert_close(ours, theirs(images).pooler_output, atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_default_extractor_joins_timms_convnext_and_dinov2():
    images = torch.randn(1, 3, 224, 224)
    *maps, token = pretrained_extractor().backbone(images)
    theirs = timm.create_model("convnext_tiny.fb_in22k", pretrained=True, features_only=True).eval()
    for ours, raw in zip(maps, theirs(images), strict=True):
        torch.testing.assert_close(normed_cells(ours), normed_cells(raw), atol=1e-4, rtol=0)
    torch.testing.assert_close(token, pretrained_extractor("dinov2").backbone(images)[-1])


@torch.no_grad()
def test_the_leaf_extractor_taps_timms_convnext():
    images = torch.randn(1, 3, 96, 96)
    ours = pretrained_extractor(leaves=True).backbone(images)
    theirs = timm.create_model("convnext_tiny.fb_in22k", pretrained=True, features_only=True).eval()
    assert [maps.shape[1] for maps in ours] == [96, 192, 384, 384, 384, 768]
    torch.testing.assert_close(
        [ours[n] for n in (0, 1, 4, 5)], theirs(images), atol=2e-3, rtol=1e-4
    )


def test_local_weights_choose_the_backbone_in_any_order(monkeypatch):
    files = {name: locate(source) for name, source in SOURCES.items()}
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", None)
    for name, file in files.items():
        assert pretrained_extractor(None, [file]).spec.backbone == PRESETS[False][name][0]
    both = pretrained_extractor(None, [files["dinov2"], files["convnext"]])
    assert both.spec.backbone == PRESETS[False]["convnext+dinov2"][0]
    for name, given, named in [
        ("swint", ["dinov2"], "is not the weights of swint"),
        (None, ["dinov2", "dinov2"], "each network once"),
        (None, ["dinov2", "swint"], "must be one of"),
    ]:
        with pytest.raises(InputError, match=named):
            pretrained_extractor(name, [files[network] for network in given])


@torch.no_grad()
def test_a_config_takes_convnext_in_mmpretrains_layout(tmp_path):
    arch = dict(depths=[1, 1, 2, 1], channels=[4, 8, 12, 16])
    theirs = scramble(MapConvNeXt(arch=arch))
    theirs.norm3.reset_parameters()
    state = {f"backbone.{name}": tensor for name, tensor in theirs.state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "zoo.pth")
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "zoo.pth"))
    backbone = dict(
        _delete_=True, type="MapConvNeXt", arch=arch, out_indices=[2, 3], init_cfg=start
    )
    model = configured("gaeor_swint_custom", model=dict(backbone=backbone))
    images = torch.randn(2, 3, 64, 64)
    torch.testing.assert_close(model.backbone(images)[-1], theirs(images)[-1])
    assert model.head.in_channels == 28
    assert all(term.isfinite() for term in model.loss(images, labelled(0, 1)).values())


def swin_in_layout(layout, images, folder):
    """A file of random weights in a library's layout, and that library's features."""
    path = folder / "model.safetensors"
    if layout == "mmpretrain":
        model = scramble(SwinTransformer(NARROW), 0.05)
        model.eval()
        # The zoo's older files call the final norm "norm".
        state = {
            f"backbone.{k.replace('norm3.', 'norm.')}": v for k, v in model.state_dict().items()
        }
        torch.save({"state_dict": state, "meta": {}}, path := folder / "zoo.pth")
        return path, model(images)[-1].flatten(2).mT
    if layout.startswith("transformers"):
        config = transformers.SwinConfig(embed_dim=16, depths=DEPTHS, num_heads=HEADS)
        model = scramble(transformers.SwinForImageClassification(config), 0.05).eval()
        if layout == "transformers":
            model.save_pretrained(folder)
        else:
            torch.save(model.state_dict(), path := folder / "pytorch_model.bin")
        return path, model.swin(images).last_hidden_state
    model = scramble(timm.create_model("swin_base_patch4_window7_224", embed_dim=16), 0.05).eval()
    state = model.state_dict()
    if layout == "timm":
        save_file(state, path)
    else:
        earlier = lambda match: f"layers.{int(match[1]) - 1}.down"  # noqa: E731
        state = {re.sub(r"layers\.(\d)\.down", earlier, name): t for name, t in state.items()}
        state["layers.0.blocks.1.attn_mask"] = torch.zeros(64, 49, 49)
        torch.save({"model": state}, path := folder / "microsoft.pth")
    return path, model.forward_features(images).flatten(1, 2)


@pytest.mark.parametrize(
    "layout", ["mmpretrain", "microsoft", "timm", "transformers", "transformers in memory"]
)
@torch.no_grad()
def test_swin_b_loads_from_each_layout(layout, tmp_path):
    images = torch.randn(1, 3, 224, 224)
    path, expected = swin_in_layout(layout, images, tmp_path)
    ours = FusedSwin(NARROW, init_cfg=dict(type="Pretrained", checkpoint=str(path)))
    ours.init_weights()
    ours.eval()
    torch.testing.assert_close(ours(images)[-1].flatten(2).mT, expected, atol=1e-4, rtol=0)


def test_the_narrow_swin_has_all_of_swin_bs_keys():
    full = build_model(apis.load_config("gaeor_swinb_cotton80").model)
    assert full.backbone.state_dict().keys() == FusedSwin(NARROW).state_dict().keys()
    assert full.head.in_channels == 1024 and full.data_preprocessor.batch_augments is None


@torch.no_grad()
def test_vit_loads_from_timms_layout(tmp_path):
    theirs = scramble(timm.create_model("vit_tiny_patch16_224", depth=2), 0.05).eval()
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    ours = FusedViT(arch=dict(embed_dims=192, num_layers=2, num_heads=3, feedforward_channels=768))
    load_backbone(ours, str(tmp_path))
    images = torch.randn(1, 3, 224, 224)
    torch.testing.assert_close(ours(images)[-1], theirs.forward_features(images)[:, 0])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda state: state.pop("norm3.bias"), r"norm3.bias \(missing\)"),
        (lambda state: state.update({"norm3.bias": torch.zeros(2)}), r"norm3.bias \(\[2\], not"),
        (lambda state: state.update({"stages.2.blocks.18.x": torch.zeros(2)}), "blocks.18.x"),
    ],
)
def test_a_tensor_that_does_not_load_is_named(change, named, tmp_path):
    state = FusedSwin(NARROW).state_dict()
    change(state)
    torch.save(state, tmp_path / "swin.pth")
    with pytest.raises(InputError, match=named):
        load_backbone(FusedSwin(NARROW), str(tmp_path / "swin.pth"))


@pytest.mark.parametrize(("status", "reason"), [(403, "403 Forbidden"), (404, "404 Not Found")])
def test_a_refused_download_gives_the_hubs_reason_and_what_to_fetch(status, reason, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        code = f"from gaeor_mm.weights.hub import from_hub; from_hub({SWIN_T!r}, '--own')"
        env = dict(HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", HF_HUB_OFFLINE=0)
        env |= dict(HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path, NO_PROXY="127.0.0.1")
        said = finish(start(sys.executable, "-c", code, no_proxy="127.0.0.1", **env), status=1)
        hub.shutdown()
    assert f"the download failed: the hub answered {reason}. Fetch model.safetensors" in said
    assert f"/{SWIN_T}/resolve/{REVISIONS[SWIN_T]}/model.safetensors" in asked


def test_a_lost_connection_is_named(monkeypatch):
    def offline(*_, **__):
        raise OSError("wrapped") from ConnectionError("Name or service not known")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"failed: Name or service not known. .*checkpoint=FILE"):
        load_backbone(FusedSwin(NARROW), "no/model")


def test_timms_small_convnexts_load_though_their_layers_are_convolutions(tmp_path):
    theirs = scramble(timm.create_model("convnext_atto"), 0.05).eval()
    save_file(theirs.state_dict(), tmp_path / "atto.safetensors")
    ours, images = MapConvNeXt(arch="atto"), torch.randn(1, 3, 64, 64)
    load_backbone(ours, str(tmp_path / "atto.safetensors"))
    wanted = torch.layer_norm(theirs.forward_features(images).movedim(1, 3), [320], eps=1e-6)
    torch.testing.assert_close(ours(images)[0].movedim(1, 3), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("options", [{}, {"with_cp": True}, {"use_grn": True}])
def test_convnexts_outputs_and_gradients_are_mmpretrains(options):
    options = dict(arch=dict(depths=[1, 2], channels=[4, 8]), out_indices=[0, 1], **options)
    ours, images = scramble(MapConvNeXt(**options)).double(), torch.randn(2, 3, 24, 24).double()
    results = []
    for forward in (MapConvNeXt.forward, ConvNeXt.forward):
        ours.zero_grad()
        maps = forward(ours, images)
        sum(part.sin().sum() for part in maps).backward()
        results.append([*maps, *(weight.grad for weight in ours.parameters())])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("name", REVISIONS)
def test_each_pinned_revision_exists(name):
    assert locate(name).parent.name == REVISIONS[name]


def test_cached_weights_need_no_network(monkeypatch):
    first = pretrained_extractor("swint")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    torch.testing.assert_close(pretrained_extractor("swint").state_dict(), first.state_dict())
