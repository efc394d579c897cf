# TransFG's images, as its authors' code makes them.
_base_ = ["loaders.py"]

train_pipeline = [
    dict(type="LoadScan", size=600, interpolation="bilinear"),
    dict(type="RandomCrop", crop_size=448),
    dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    dict(type="PackInputs"),
]
test_pipeline = [
    dict(type="LoadScan", size=600, interpolation="bilinear"),
    dict(type="CenterCrop", crop_size=448),
    dict(type="PackInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
