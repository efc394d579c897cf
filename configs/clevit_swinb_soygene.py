_base_ = ["clevit_swinb_custom.py"]

model = dict(head=dict(num_classes=1110), altered_weight=0.3, instance_loss=dict(loss_weight=0.25))
data = dict(type="SoyGene", data_root="data")
train_dataloader = dict(dataset=data)
test_dataloader = dict(dataset=data)
val_dataloader = val_evaluator = val_cfg = None
find_leaves = False
strict_data = False
optim_wrapper = dict(optimizer=dict(lr=4.7e-5))
default_hooks = dict(checkpoint=dict(interval=2))
