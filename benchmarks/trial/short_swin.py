# The short runs with the paper's kind of network and head: Swin-T, a 4 × 4 map and no batch norm.
_base_ = ["short.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="FusedSwin",
        arch="tiny",
        drop_path_rate=0.2,
        init_cfg=dict(type="Pretrained", checkpoint="microsoft/swin-tiny-patch4-window7-224"),
    ),
    neck=dict(_delete_=True, type="GlobalAveragePooling"),
)
optim_wrapper = dict(optimizer=dict(lr=1e-4))
train_cfg = dict(max_epochs=12)
