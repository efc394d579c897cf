# GAEor's images (section 4.1).
_base_ = ["loaders.py"]

train_pipeline = [
    dict(type="LoadScan", size=512),
    dict(type="RandomCrop", crop_size=448),
    dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    dict(type="ColorJitter", brightness=0.2, contrast=0.2, saturation=0.2),
    dict(type="RandomErasing", erase_prob=0.25, max_area_ratio=1 / 3, mode="rand"),
    dict(type="PackInputs"),
]
test_pipeline = [
    dict(type="LoadScan", size=512),
    dict(type="CenterCrop", crop_size=448),
    dict(type="PackInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
