_base_ = ["transfg_vitb_custom.py"]

data = dict(type="NABirds", data_root="data/nabirds")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False  # The paper's own preprocessing.
strict_data = False  # A published split is used as it is; its faults go into metrics.json.
model = dict(head=dict(num_classes=555))
train_cfg = dict(max_iters=40000)  # Our choice, about 27 epochs: the paper gives no length.
