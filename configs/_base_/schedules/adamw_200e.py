# After CLE-ViT's recipe for the same backbone and data; see docs/method.md.
optim_wrapper = dict(
    constructor="GroupedConstructor",
    optimizer=dict(type="AdamW", lr=3e-5, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        bias_decay_mult=0.0,
        custom_keys={
            "relative_position_bias_table": dict(decay_mult=0.0),
            "head.": dict(lr_mult=5.0),
            "head.fc.bias": dict(lr_mult=5.0, decay_mult=0.0),
            "sda.": dict(lr_mult=5.0, decay_mult=0.0),
        },
    ),
    clip_grad=dict(max_norm=5.0),
)
# The two multiply. The decay has no end of its own, so it follows train_cfg.max_epochs.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, end=20, convert_to_iter_based=True),
    dict(type="LinearLR", start_factor=1.0, end_factor=0.01, convert_to_iter_based=True),
]
train_cfg = dict(by_epoch=True, max_epochs=200, val_interval=10)
auto_scale_lr = dict(base_batch_size=16)
