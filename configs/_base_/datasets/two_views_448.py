# CLE-ViT's images, as its authors' code prepares them.
_base_ = ["leaves_448.py"]

two_views = dict(
    type="TwoViews",
    both=[
        dict(type="RandomResizedCrop", scale=448, crop_ratio_range=(0.67, 1.0)),
        dict(type="ColorJitter", brightness=0.3),
        dict(
            type="Rotate",
            magnitude_level=10,
            magnitude_range=(0, 15),
            magnitude_std="inf",
            prob=1,
            pad_val=0,
        ),
        dict(type="RandomFlip", prob=0.5, direction="horizontal"),
    ],
    second=[
        dict(type="RandomErasing", erase_prob=1.0, min_area_ratio=0.15, max_area_ratio=0.45),
        dict(type="ShuffleParts", parts=2),
    ],
)
train_pipeline = [dict(type="LoadScan", size=512), two_views, dict(type="PackInputs")]
train_dataloader = dict(batch_size=12, dataset=dict(pipeline=train_pipeline))
