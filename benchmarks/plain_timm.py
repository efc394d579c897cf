"""What a user would write without this package: two timm networks, in float32, on whole images.

It imports nothing of ours, so that its start-up is its own. The weights are random, which takes the
same time. Usage: plain_timm.py DEVICE IMAGE...
"""

import os
import sys

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms


class Images(Dataset):
    def __init__(self, paths: list[str]) -> None:
        scaling = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        steps = [transforms.Resize((224, 224)), transforms.ToTensor(), scaling]
        self.paths, self.prepare = paths, transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.prepare(Image.open(self.paths[index]).convert("RGB"))


@torch.inference_mode()
def main(device: str, *paths: str) -> None:
    networks = [
        timm.create_model("convnext_tiny", num_classes=0),
        timm.create_model("vit_small_patch14_dinov2", img_size=224, num_classes=0),
    ]
    networks = [network.eval().to(device) for network in networks]
    head = torch.nn.Linear(768 + 384, 40).to(device)
    batch, workers = (64, min(8, os.cpu_count() or 1)) if device == "cuda" else (8, 0)
    for images in DataLoader(Images(list(paths)), batch, num_workers=workers):
        features = torch.cat([network(images.to(device)) for network in networks], dim=1)
        print(*head(features).argmax(dim=1).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
