# TransFG at a size for a CPU, for any --data.
_base_ = [
    "_base_/models/transfg_vitb.py",
    "_base_/datasets/photos_224.py",
    "_base_/schedules/sgd_10k.py",
    "_base_/runtime.py",
]

find_leaves = "auto"  # Cut out each leaf, if the images are leaves on a ground.

# In so short a run the head starts from zero.
zero = dict(type="Constant", layer="Linear", val=0)
model = dict(backbone=dict(img_size=224), head=dict(init_cfg=dict(zero, _delete_=True)))
train_dataloader = dict(batch_size=8, num_workers=1)
val_dataloader = dict(num_workers=1)
test_dataloader = dict(num_workers=1)

param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=1, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", convert_to_iter_based=True),
]
train_cfg = dict(_delete_=True, by_epoch=True, max_epochs=6, val_interval=2)
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=2))
