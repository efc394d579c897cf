# TransFG's Table 7, row 2.
_base_ = ["../transfg_vitb_cub.py"]

model = dict(backbone=dict(stride=16), part_selection=None)
