# Table 5, row 3, and Table 7, row 4.
_base_ = ["../transfg_vitb_cub.py"]

model = dict(backbone=dict(stride=16))
