"""An exported ude_planted model beside torchdiffeq, which runs the same model's `rhs`."""

import json
import sys
import timeit

import torch
from torchdiffeq import odeint

model = torch.jit.load(sys.argv[1])
times = torch.arange(241, dtype=torch.float64)
with torch.no_grad():
    start = model(times[:1])[:, 0, :1]
    runs = {
        "exported": lambda: model(times),
        "seconds": lambda: odeint(
            model.rhs, start, times, method="rk4", options={"step_size": 0.25}
        ),
    }
    print(
        json.dumps(
            {name: min(timeit.repeat(run, number=1, repeat=4)) for name, run in runs.items()}
        )
    )
