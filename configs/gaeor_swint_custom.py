# GAEor at a size for a CPU, for any --data.
_base_ = [
    "_base_/models/gaeor_swinb.py",
    "_base_/datasets/leaves_224.py",
    "_base_/schedules/adamw_200e.py",
    "_base_/runtime.py",
]

find_leaves = "auto"  # Cut out each leaf, if the images are leaves on a ground.

model = dict(
    backbone=dict(
        arch="tiny",
        drop_path_rate=0.2,
        out_indices=[0, 1, 2, 3],
        init_cfg=dict(checkpoint="microsoft/swin-tiny-patch4-window7-224"),
    ),
    # The head reads all four stages, and starts from the closed form; see docs/method.md.
    neck=dict(type="StagePooling"),
)
train_dataloader = dict(batch_size=8, num_workers=1)
val_dataloader = dict(num_workers=1)
test_dataloader = dict(num_workers=1)

optim_wrapper = dict(
    optimizer=dict(lr=1e-4),
    paramwise_cfg=dict(
        custom_keys={name: dict(lr_mult=10.0) for name in ("head.", "head.fc.bias", "sda.")}
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=1, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", convert_to_iter_based=True),
]
train_cfg = dict(max_epochs=10, val_interval=5)
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=2))
