# Table 1, row 2, and Table 2, row 2. With no other task, the warped image is classified.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(polar_head=None, loss_weights=dict(gat=0), classify_warped=True)
