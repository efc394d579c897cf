custom_imports = dict(imports=["gaeor_mm"])
default_scope = "mmpretrain"
runner_type = "mmpretrain.GAEorRunner"

# "auto" is mixed on a GPU and on a CPU that has bfloat16. Or "float32", "bfloat16", "float16".
precision = "auto"
# Stop at the same image in two splits or under two labels, and at a class with no training image.
strict_data = True
randomness = dict(seed=0)

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=10),
    checkpoint=dict(type="WholeCheckpointHook", interval=10, max_keep_ckpts=1),
    param_scheduler=dict(type="ParamSchedulerHook"),
    visualization=dict(type="PredictionPictureHook", enable=False),
)
env_cfg = dict(cudnn_benchmark=False, dist_cfg=dict(backend="nccl"))
visualizer = dict(type="UniversalVisualizer", vis_backends=[dict(type="LocalVisBackend")])
log_level = "INFO"
load_from = None
resume = False
