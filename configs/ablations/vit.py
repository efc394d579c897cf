# TransFG's Tables 5 to 7, row 1.
_base_ = ["../transfg_vitb_cub.py"]

model = dict(backbone=dict(stride=16), part_selection=None, head=dict(contrastive_loss=None))
