_base_ = ["gaeor.py"]

model = dict(sda=None, polar_head=None)
