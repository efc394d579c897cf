# Table 1, row 2, and Table 2, row 2.
_base_ = ["gaeor_baseline.py"]

model = dict(sda=dict(_delete_=True, type="SDANeck"))
