# A fifth of the trial's work, which is enough to see whether a part learns at all: images of half
# the side, and the third stage's map, which has 7 × 7 cells at that size.
_base_ = ["gaeor.py"]

model = dict(
    backbone=dict(out_indices=[2]),
    neck=[dict(type="GlobalAveragePooling"), dict(type="ClsBatchNormNeck", input_features=160)],
)

load = dict(type="LoadScan", size=128)
augment = [dict(type="RandomCrop", crop_size=112), *_base_.augment[1:]]
train_dataloader = dict(dataset=dict(pipeline=[load, *augment, _base_.erase, _base_.pack]))
test_dataloader = dict(
    dataset=dict(pipeline=[load, dict(type="CenterCrop", crop_size=112), _base_.pack])
)
