# Table 2, row 1.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(polar_head=None, loss_weights=dict(reg=0, gat=0), classify_warped=True)
