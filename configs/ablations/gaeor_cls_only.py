# Table 2, row 1.
_base_ = ["gaeor_sda.py"]

model = dict(loss_weights=dict(reg=0))
