# Twelve generated cultivars with three training leaves each: minutes on two cores.
_base_ = ["gaeor_swint_custom.py"]

train_dataloader = dict(batch_size=6, dataset=dict(type="GeneratedLeaves"))
test_dataloader = dict(dataset=dict(type="GeneratedLeaves"))
val_dataloader = val_evaluator = val_cfg = None
default_hooks = dict(logger=dict(interval=6), checkpoint=dict(interval=5))
