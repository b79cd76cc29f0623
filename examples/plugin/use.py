"""Runs an exported model with PyTorch alone: python use.py run/model.pt"""

import sys

import torch


def main(path: str) -> None:
    # PyTorch 2.16 no longer has the public name.
    load = getattr(torch.jit, "load", None) or torch.jit._serialization.load
    model = load(path)
    times = torch.linspace(0, 3600, 5, dtype=torch.float64)
    for time, row in zip(times.tolist(), model(times)[0].tolist(), strict=True):
        print(f"t = {time:g}:", dict(zip(model.columns, row, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1])
