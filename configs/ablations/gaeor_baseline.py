# Table 1, row 1.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(sda=None, polar_head=None)
