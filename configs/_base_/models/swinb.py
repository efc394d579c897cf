# The network that GAEor and CLE-ViT both train.
_base_ = ["mmpretrain::_base_/models/swin_transformer/base_224.py"]

model = dict(
    backbone=dict(
        type="FusedSwin",
        init_cfg=dict(type="Pretrained", checkpoint="microsoft/swin-base-patch4-window7-224-in22k"),
    ),
    # The width comes from the backbone and the number of classes from the data.
    head=dict(
        in_channels=None,
        num_classes=None,
        loss=dict(_delete_=True, type="SmoothCrossEntropy", smoothing=0.1),
        init_cfg=dict(_delete_=True, type="Normal", layer="Linear", std=0.01),
    ),
    train_cfg=None,  # the zoo's Mixup and CutMix
    init_cfg=None,
)
