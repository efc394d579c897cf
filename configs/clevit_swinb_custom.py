# CLE-ViT at its paper's size, for any --data and a GPU.
_base_ = [
    "_base_/models/swinb.py",
    "_base_/datasets/two_views_448.py",
    "_base_/schedules/adamw_200e.py",
    "_base_/runtime.py",
]

find_leaves = "auto"  # Cut out each leaf, if the images are leaves on a ground.

# The authors' code sums this loss over the images and divides by the views, which halves it.
model = dict(type="CLEViT", instance_loss=dict(type="InstanceTripletLoss", loss_weight=0.5))
optim_wrapper = dict(optimizer=dict(lr=2.3e-5))
auto_scale_lr = dict(base_batch_size=12)
