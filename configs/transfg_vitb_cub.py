_base_ = ["transfg_vitb_custom.py"]

data = dict(type="CUB", data_root="data/CUB_200_2011")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False  # The paper's own preprocessing.
strict_data = False  # A published split is used as it is; its faults go into metrics.json.
model = dict(head=dict(num_classes=200))
