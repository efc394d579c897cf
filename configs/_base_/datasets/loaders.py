# Loaders for any --data. Their pipelines are in the files that inherit this one.
data_preprocessor = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True)

train_dataloader = dict(
    batch_size=16,  # the total over all processes
    num_workers=4,
    dataset=dict(type="ImageSet", data_root=None, split="train"),
    sampler=dict(type="WholeBatchSampler"),
    collate_fn=dict(type="default_collate"),
)
test_dataloader = dict(
    batch_size=8,
    num_workers=4,
    dataset=dict(type="ImageSet", data_root=None, split="test"),
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
)
# Validation runs only where the data has a val split.
val_dataloader = dict(test_dataloader, dataset=dict(type="ImageSet", data_root=None, split="val"))

val_evaluator = dict(type="Scores")
test_evaluator = dict(type="Scores")
val_cfg = dict()
test_cfg = dict()
