"""ResNet-18 with the weights of timm/resnet18.a1_in1k, so that the examples need no timm or torchvision."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional as F

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class ResNet18(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def forward(self, images):
        x = F.max_pool2d(self.convolve(images, "conv1", "bn1", stride=2).relu(), 3, stride=2, padding=1)
        for layer in range(1, 5):
            x = self.block(x, f"layer{layer}.0", stride=1 if layer == 1 else 2)
            x = self.block(x, f"layer{layer}.1", stride=1)
        return F.linear(x.mean((2, 3)), self.weights["fc.weight"], self.weights["fc.bias"])

    def block(self, x, name, stride):
        y = self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2", stride=1)
        if stride > 1:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + y).relu()

    def convolve(self, x, convolution, norm, stride):
        kernel = self.weights[f"{convolution}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))


def preprocess(pixels):
    """uint8 images of shape (N, H, W, 3) as the model's input, which lies channels-last."""
    return ((pixels / 255 - MEAN) / STD).permute(0, 3, 1, 2)
