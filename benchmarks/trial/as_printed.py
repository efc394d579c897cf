# The model of configs/ablations/gaeor_as_printed.py, under the optimiser that the other rows have.
_base_ = ["gaeor.py"]

model = dict(projected=False, shared_masks=False, classify_warped=False, gat_scaled=False)
