# transfg_vitb_224.py without the method: a plain ViT-B/16.
_base_ = ["transfg_vitb_224.py"]

model = dict(backbone=dict(stride=16), part_selection=None, head=dict(contrastive_loss=None))
