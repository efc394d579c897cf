_base_ = ["swinb.py"]

model = dict(
    type="GAEor",
    sda=dict(type="SDANeck", prior=2.0),
    polar_head=dict(type="PolarHead", strength="salient", offsets=True),
    reg_relative=True,
    classify_warped=False,
)
