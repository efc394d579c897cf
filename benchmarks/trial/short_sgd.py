# The short baseline under the optimiser of the paper's section 4.1.
_base_ = ["short.py"]

model = dict(sda=None, polar_head=None)
optim_wrapper = dict(
    _delete_=True, optimizer=dict(type="SGD", lr=1e-5, momentum=0.9, weight_decay=1e-4)
)
param_scheduler = [dict(type="StepLR", step_size=5, gamma=0.9)]
