"""Trains a small GPT-2 on a share of each batch. Under torchrun: DEVICE WRAPPER FOLDER, where it saves the weights."""

import os
import sys
import warnings

import torch
import torch.distributed as dist
from torch_training import batch, build, loss_of, total

import omnifer.torch

WIDTH = 192


def train(model, device, rank=0, ranks=1):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for step in range(5):
        tokens = batch("gpt2", device, step, rows=8)["input_ids"].chunk(ranks)[rank]
        optimizer.zero_grad()
        loss_of(model, {"input_ids": tokens, "labels": tokens, "attention_mask": torch.ones_like(tokens)}).backward()
        optimizer.step()


def main(device, wrapper, folder):
    warnings.simplefilter("error", omnifer.torch.FallbackWarning)
    dist.init_process_group("gloo")  # NCCL wants a GPU for each process.
    model = build("gpt2", device, width=WIDTH)
    if wrapper == "ddp":
        # Buckets so small that Dynamo splits the graph, as it does a large model's.
        wrapped = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        wrapped = torch.compile(wrapped, backend="omnifer")
    else:
        from torch.distributed.fsdp import fully_shard

        mesh = dist.device_mesh.init_device_mesh(device, (dist.get_world_size(),))
        for block in model.transformer.h:
            block.compile(backend="omnifer")
            fully_shard(block, mesh=mesh)
        wrapped = fully_shard(model, mesh=mesh)
    train(wrapped, device, dist.get_rank(), dist.get_world_size())
    weights = {name: x.full_tensor() if wrapper == "fsdp" else x for name, x in model.state_dict().items()}
    torch.save((weights, total("runs")), os.path.join(folder, f"{dist.get_rank()}.pt"))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
