# Table 6, row 2, and Table 7, row 3.
_base_ = ["../transfg_vitb_cub.py"]

model = dict(backbone=dict(stride=16), head=dict(contrastive_loss=None))
