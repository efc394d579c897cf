_base_ = ["gaeor_swinb_custom.py"]

model = dict(head=dict(num_classes=80))
data = dict(type="Cotton80", data_root="data")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False  # The paper's own preprocessing.
strict_data = False  # A published split is used as it is; its faults go into metrics.json.
default_hooks = dict(checkpoint=dict(interval=50))
