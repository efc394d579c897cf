# TransFG at the paper's size, for any --data and a GPU.
_base_ = [
    "_base_/models/transfg_vitb.py",
    "_base_/datasets/photos_448.py",
    "_base_/schedules/sgd_10k.py",
    "_base_/runtime.py",
]

find_leaves = "auto"  # Cut out each leaf, if the images are leaves on a ground.

default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=1000), logger=dict(log_metric_by_epoch=False)
)
log_processor = dict(by_epoch=False)
