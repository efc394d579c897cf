# gaeor_swint_custom.py without the method: one pass, and the classification loss alone.
_base_ = ["gaeor_swint_custom.py"]

model = dict(sda=None, polar_head=None)
