"""Finding, reading and checking images. Nothing here imports PyTorch."""
