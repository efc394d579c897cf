# Table 1, row 4.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(sda=None)
