"""The arithmetic of ``gaeor fit``'s models in plain PyTorch, which ``models`` builds on.

Nothing here imports MMPretrain, as that takes longer than predicting fifty leaves.
"""
