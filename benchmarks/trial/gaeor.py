# The papers' setting, cut down until a run on 150 leaves converges in minutes on one core.
# That takes a batch norm before the random head, as one leaf's features are much like the next's.
_base_ = ["../../configs/gaeor_swinb_custom.py"]

find_leaves = False
precision = "float32"
model = dict(
    backbone=dict(
        _delete_=True,
        type="MapConvNeXt",
        arch="atto",
        drop_path_rate=0.1,
        init_cfg=dict(type="Pretrained", checkpoint="timm/convnext_atto.d2_in1k"),
    ),
    neck=[dict(type="GlobalAveragePooling"), dict(type="ClsBatchNormNeck", input_features=320)],
)

load, pack = dict(type="LoadScan", size=256), dict(type="PackInputs")
augment = [
    dict(type="RandomCrop", crop_size=224),
    dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    dict(type="ColorJitter", brightness=0.2, contrast=0.2, saturation=0.2),
]
erase = dict(type="RandomErasing", erase_prob=0.25, max_area_ratio=1 / 3, mode="rand")
train_dataloader = dict(
    batch_size=12, num_workers=0, dataset=dict(pipeline=[load, *augment, erase, pack])
)
test_dataloader = dict(
    num_workers=0, dataset=dict(pipeline=[load, dict(type="CenterCrop", crop_size=224), pack])
)
val_dataloader = val_evaluator = val_cfg = None

optim_wrapper = dict(
    optimizer=dict(lr=4e-4),
    paramwise_cfg=dict(
        custom_keys={name: dict(lr_mult=10.0) for name in ("head.", "head.fc.bias", "sda.")}
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, end=2, convert_to_iter_based=True),
    dict(type="LinearLR", start_factor=1.0, end_factor=0.01, convert_to_iter_based=True),
]
train_cfg = dict(max_epochs=24)
default_hooks = dict(logger=dict(interval=100), checkpoint=dict(interval=100))
