_base_ = ["transfg_vitb_custom.py"]

train_pipeline = [
    dict(type="LoadScan", size=600, interpolation="bilinear"),
    dict(type="RandomCrop", crop_size=448),
    dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    dict(type="AutoAugment", policies="imagenet"),
    dict(type="PackInputs"),
]
# ImageSet reads this layout with mmpretrain's StanfordCars, wherever the test labels lie.
data = dict(type="ImageSet", data_root="data/stanford_cars")
train_dataloader = dict(dataset=dict(data, pipeline=train_pipeline))
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False  # The paper's own preprocessing.
strict_data = False  # A published split is used as it is; its faults go into metrics.json.
model = dict(head=dict(num_classes=196))
train_cfg = dict(max_iters=14000)  # Our choice, about 27 epochs: the paper gives no length.
