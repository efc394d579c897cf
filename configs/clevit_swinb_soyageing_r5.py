_base_ = ["clevit_swinb_soyageing_r1.py"]

train_dataloader = dict(dataset=dict(stage="R5"))
test_dataloader = dict(dataset=dict(stage="R5"))
