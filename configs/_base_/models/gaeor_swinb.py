_base_ = ["swinb.py"]

model = dict(
    type="GAEor",
    sda=dict(type="SDANeck"),
    polar_head=dict(type="PolarHead"),
    head=dict(loss=dict(smoothing=0.0)),
)
