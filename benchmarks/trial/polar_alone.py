# No warp and no transfer. The second pass drops other paths than the first, and is classified too.
_base_ = ["gaeor.py"]

model = dict(sda=None, loss_weights=dict(gat=0), shared_masks=False)
