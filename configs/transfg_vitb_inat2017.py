_base_ = ["transfg_vitb_custom.py"]

train_pipeline = [
    dict(type="LoadScan", size=400, interpolation="bilinear"),
    dict(type="RandomCrop", crop_size=304),
    dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    dict(type="AutoAugment", policies="imagenet"),
    dict(type="PackInputs"),
]
test_pipeline = [
    dict(type="LoadScan", size=400, interpolation="bilinear"),
    dict(type="CenterCrop", crop_size=304),
    dict(type="PackInputs"),
]
data = dict(type="INat2017", data_root="data/inat2017")
train_dataloader = dict(dataset=dict(data, pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(data, pipeline=test_pipeline))
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False  # The paper's own preprocessing.
strict_data = False  # A published split is used as it is; its faults go into metrics.json.
optim_wrapper = dict(optimizer=dict(lr=0.01))
model = dict(backbone=dict(img_size=304), head=dict(num_classes=5089))
train_cfg = dict(max_iters=360000)  # Our choice, about 10 epochs: the paper gives no length.
