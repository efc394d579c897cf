# Not GAEor: the leaf's contrast with the ground drives the warp and picks the pattern, and the head
# regresses Cartesian offsets.
_base_ = ["gaeor.py"]

model = dict(
    sda=dict(prior=2.0, detached=True),
    polar_head=dict(strength="salient", offsets=True, circular=True),
    loss_weights=dict(cls=1),
    projected=False,
    classify_warped=False,
    gat_detached=True,
    reg_relative=True,
)
