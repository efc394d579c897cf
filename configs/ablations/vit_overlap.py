# TransFG's Table 5, row 2.
_base_ = ["../transfg_vitb_cub.py"]

model = dict(part_selection=None, head=dict(contrastive_loss=None))
