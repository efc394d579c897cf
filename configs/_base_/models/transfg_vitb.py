_base_ = ["mmpretrain::_base_/models/vit-base-p16.py"]

model = dict(
    type="TransFG",
    backbone=dict(
        type="FusedViT",
        img_size=448,
        stride=12,
        drop_attention_output=False,
        interpolate_mode="bilinear",
        init_cfg=dict(
            _delete_=True, type="Pretrained", checkpoint="google/vit-base-patch16-224-in21k"
        ),
    ),
    part_selection=dict(type="PartSelection"),
    head=dict(
        type="ContrastiveClsHead",
        in_channels=None,
        num_classes=None,
        init_cfg=None,  # PyTorch's own start, as in the authors' code
        loss=dict(_delete_=True, type="CrossEntropyLoss"),
        contrastive_loss=dict(type="ContrastiveLoss", margin=0.4),
    ),
)
