# GAEor at the paper's size, for any --data and a GPU.
_base_ = [
    "_base_/models/gaeor_swinb.py",
    "_base_/datasets/leaves_448.py",
    "_base_/schedules/adamw_200e.py",
    "_base_/runtime.py",
]

find_leaves = "auto"  # Cut out each leaf, if the images are leaves on a ground.
