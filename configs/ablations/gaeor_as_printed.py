# The paper to the letter, but for Eq. 4, which as printed is the identity.
_base_ = ["../gaeor_swinb_cotton80.py"]

model = dict(projected=False, shared_masks=False, classify_warped=False, gat_scaled=False)
optim_wrapper = dict(
    _delete_=True, optimizer=dict(type="SGD", lr=1e-5, momentum=0.9, weight_decay=1e-4)
)
param_scheduler = [dict(type="StepLR", step_size=5, gamma=0.9)]
