# The same network, schedule and augmentation, so that only the method differs.
_base_ = ["gaeor.py"]

model = dict(
    _delete_=True,
    type="CLEViT",
    backbone=_base_.model.backbone,
    neck=_base_.model.neck,
    head=_base_.model.head,
    instance_loss=dict(type="InstanceTripletLoss", loss_weight=0.5),
)
alter = [
    dict(type="RandomErasing", erase_prob=1.0, min_area_ratio=0.15, max_area_ratio=0.45),
    dict(type="ShuffleParts", parts=2),
]
two_views = dict(type="TwoViews", both=_base_.augment, second=alter)
train_dataloader = dict(dataset=dict(pipeline=[_base_.load, two_views, _base_.pack]))
