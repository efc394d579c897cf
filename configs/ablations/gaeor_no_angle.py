# Table 2, row 3.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(loss_weights=dict(ang=0))
