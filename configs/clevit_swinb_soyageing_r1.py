_base_ = ["clevit_swinb_custom.py"]

model = dict(head=dict(num_classes=198))
data = dict(type="SoyAgeing", data_root="data", stage="R1")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False
strict_data = False
default_hooks = dict(checkpoint=dict(interval=20))
