# Table 5, row 1.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(sda=dict(feedback="cam"))
