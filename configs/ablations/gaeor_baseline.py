# Table 1, row 1.
_base_ = ["gaeor_gae.py"]

model = dict(polar_head=None)
