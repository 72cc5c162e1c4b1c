"""The architectures that no library has as such."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class PixelAttention(nn.Module):
    def __init__(self, width: int, heads: int = 8) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.qkv, self.out = nn.GroupNorm(32, width), nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        joined = self.qkv(self.norm(x).flatten(2).transpose(1, 2))
        joined = joined.view(batch, height * width, 3, self.heads, channels // self.heads)
        mixed = functional.scaled_dot_product_attention(*joined.permute(2, 0, 3, 1, 4))
        tokens = mixed.transpose(1, 2).reshape(batch, height * width, channels)
        return x + self.out(tokens).transpose(1, 2).view(batch, channels, height, width)


def _normed(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]


def _block(width: int) -> nn.Module:
    return Residual(*_normed(width, width), *_normed(width, width))


class UNetLevel(nn.Module):
    def __init__(self, width: int, inner: nn.Module, inner_width: int) -> None:
        super().__init__()
        self.head = nn.Sequential(_block(width), PixelAttention(width))
        down, up = nn.Conv2d(width, inner_width, 3, 2, 1), nn.Conv2d(inner_width, width, 3, padding=1)
        self.inner = nn.Sequential(down, inner, nn.Upsample(scale_factor=2), up)
        self.tail = nn.Sequential(*_normed(2 * width, width), _block(width), PixelAttention(width))

    def forward(self, x: Tensor) -> Tensor:
        skipped = self.head(x)
        return self.tail(torch.cat([skipped, self.inner(skipped)], 1))


def unet() -> nn.Module:
    """As a diffusion model's."""
    bottom = nn.Sequential(_block(640), PixelAttention(640), _block(640))
    levels = UNetLevel(320, UNetLevel(640, bottom, 640), 640)
    return nn.Sequential(nn.Conv2d(4, 320, 3, padding=1), levels, *_normed(320, 4))


class DenseBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(64 + 32 * i, 32, 3, padding=1) for i in range(4))
        self.last = nn.Conv2d(192, 64, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        seen = [x]
        for layer in self.layers:
            seen.append(functional.leaky_relu(layer(torch.cat(seen, 1)), 0.2))
        return x + 0.2 * self.last(torch.cat(seen, 1))


def esrgan() -> nn.Module:
    blocks = [DenseBlock() for _ in range(9)]
    return nn.Sequential(nn.Conv2d(3, 64, 3, padding=1), *blocks, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))


def stylizer() -> nn.Module:
    """Style transfer: reflected borders, large filters, instance normalisation and upsampling."""

    def layer(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
        conv = nn.Conv2d(inputs, outputs, side, stride)
        return [nn.ReflectionPad2d(side // 2), conv, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    down = [*layer(3, 32, 9), *layer(32, 64, stride=2), *layer(64, 128, stride=2)]
    middle = [Residual(*layer(128, 128), *layer(128, 128)[:-1]) for _ in range(5)]
    up = [nn.Upsample(scale_factor=2), *layer(128, 64), nn.Upsample(scale_factor=2), *layer(64, 32)]
    return nn.Sequential(*down, *middle, *up, *layer(32, 3, 9)[:2])


def _unit(inputs: int, outputs: int, side: int = 1, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = _unit(inputs, outputs), _unit((2 + depth) * half, outputs)
        self.layers = nn.ModuleList(Residual(_unit(half, half, 3), _unit(half, half, 3)) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for layer in self.layers:
            parts.append(layer(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = [_unit(3, 16, 3, 2), _unit(16, 32, 3, 2), SplitBlock(32, 32)]
        self.fine = nn.Sequential(*stem, _unit(32, 64, 3, 2), SplitBlock(64, 64, 2))
        self.middle = nn.Sequential(_unit(64, 128, 3, 2), SplitBlock(128, 128, 2))
        self.coarse = nn.Sequential(_unit(128, 256, 3, 2), SplitBlock(256, 256), _unit(256, 128))
        self.join, self.mean = _unit(512, 256), nn.Conv2d(16, 1, 1)
        self.to_middle, self.to_fine = SplitBlock(384, 128), SplitBlock(192, 64)
        self.heads = nn.ModuleList(
            nn.Sequential(_unit(width, 80, 3), _unit(80, 80, 3), nn.Conv2d(80, 144, 1)) for width in (64, 128, 256)
        )

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.join(torch.cat(pools, 1))
        middle = self.to_middle(torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.to_fine(torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        maps = [head(level).flatten(2) for head, level in zip(self.heads, (fine, middle, coarse), strict=True)]
        sides, scores = torch.cat(maps, 2).split([64, 80], 1)
        boxes = self.mean(sides.view(-1, 4, 16, 8400).transpose(1, 2).softmax(1)).view(-1, 4, 8400)
        return torch.cat([boxes, scores.sigmoid()], 1)


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.out = nn.LSTM(256, 256, 2, bidirectional=True), nn.Linear(512, 100)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.layers(x.transpose(0, 1))[0])


def _perceptron(*widths: int) -> nn.Module:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())))[:-1]


class Ranker(nn.Module):
    """A recommender: the products of every pair of 26 embeddings and one dense vector."""

    def __init__(self) -> None:
        super().__init__()
        self.bottom, self.top = _perceptron(13, 256, 32), _perceptron(761, 512, 256, 1)
        self.tables = nn.ModuleList(nn.Embedding(20000, 32) for _ in range(26))

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        x = self.bottom(dense)
        fields = torch.stack([x, *(table(ids[:, i]) for i, table in enumerate(self.tables))], 1)
        return self.top(torch.cat([x, (fields @ fields.transpose(1, 2)).flatten(1)], 1)).sigmoid()


def vae_decoder() -> nn.Module:
    """As a diffusion model's: one wide head of attention, and then large maps."""
    layers = [nn.Conv2d(4, 512, 3, padding=1), _block(512), PixelAttention(512, heads=1), _block(512)]
    for inputs, outputs in pairwise((512, 512, 256, 128)):
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, outputs, 3, padding=1), _block(outputs)]
    return nn.Sequential(*layers, *_normed(128, 3))


def _volume_pair(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convs = (nn.Conv3d(inputs, outputs, 3, stride, 1), nn.Conv3d(outputs, outputs, 3, padding=1))
    return nn.Sequential(
        *(layer for conv in convs for layer in (conv, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU()))
    )


class VolumeLevel(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        deeper = [VolumeLevel(2 * width, depth - 1)] if depth > 1 else []
        up = nn.ConvTranspose3d(2 * width, width, 2, 2)
        self.inner = nn.Sequential(_volume_pair(width, 2 * width, stride=2), *deeper, up)
        self.join = _volume_pair(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.inner(x), x], 1))


def unet3d() -> nn.Module:
    """As those that segment medical scans."""
    return nn.Sequential(_volume_pair(1, 32), VolumeLevel(32, 3), nn.Conv3d(32, 3, 1))


def audio_codec() -> nn.Module:
    """Dilated units between strided convolutions, down to a code and up again."""

    def units(width: int) -> list[nn.Module]:
        dilated = (nn.Conv1d(width, width, 7, padding=3 * apart, dilation=apart) for apart in (1, 3, 9))
        return [Residual(nn.ELU(), conv, nn.ELU(), nn.Conv1d(width, width, 1)) for conv in dilated]

    down: list[nn.Module] = [nn.Conv1d(1, 32, 7, padding=3)]
    up: list[nn.Module] = [nn.ELU(), nn.Conv1d(32, 1, 7, padding=3)]
    for width, stride in ((32, 2), (64, 4), (128, 4), (256, 8)):
        down += [*units(width), nn.ELU(), nn.Conv1d(width, 2 * width, 2 * stride, stride, stride // 2)]
        up = [nn.ELU(), nn.ConvTranspose1d(2 * width, width, 2 * stride, stride, stride // 2), *units(width), *up]
    return nn.Sequential(*down, *up)
