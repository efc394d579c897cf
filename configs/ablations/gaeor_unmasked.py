# Table 6, row 1.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(polar_head=dict(masked=False))
