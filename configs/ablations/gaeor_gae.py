# Table 1, row 3.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(sda=None, loss_weights=dict(gat=0))
