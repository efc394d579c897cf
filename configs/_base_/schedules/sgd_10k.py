optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.03, momentum=0.9, fused=True),
    clip_grad=dict(max_norm=1.0),
)
# The two multiply. The decay has no end of its own, so it follows train_cfg.max_iters.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.002, end=500, by_epoch=False),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
train_cfg = dict(by_epoch=False, max_iters=10000, val_interval=1000)
auto_scale_lr = dict(base_batch_size=16)
