# For the sweep of the transfer loss, whose weight is then on the plain norm of Eq. 13.
_base_ = ["gaeor.py"]

custom_imports = dict(imports=["gaeor_mm", "benchmarks.ramp"])
custom_hooks = [dict(type="TransferRampHook", share=0.25)]
model = dict(gat_scaled=False)
