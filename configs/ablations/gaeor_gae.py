# Table 1, row 3.
_base_ = ["gaeor_gae_gat.py"]

model = dict(loss_weights=dict(gat=0))
