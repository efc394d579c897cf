"""Pretrained weights in, and model files in and out."""
