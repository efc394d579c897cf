_base_ = ["clevit_swinb_custom.py"]

model = dict(head=dict(num_classes=1938))
data = dict(type="SoyGlobal", data_root="data")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False
strict_data = False
default_hooks = dict(checkpoint=dict(interval=4))
