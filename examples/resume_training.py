"""Checkpoint a whole training run with one `ev.save`, kill it, and go on with bit-identical losses."""

import multiprocessing
import os
import random
import signal
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import LinearLR, MultiStepLR, SequentialLR

import evalue_codec as ev


class Run:
    def __init__(self, args):
        random.seed(args.seed), np.random.seed(args.seed), torch.manual_seed(args.seed)
        self.args, self.losses = args, []
        self.model = nn.Sequential(nn.Linear(16, 128), nn.BatchNorm1d(128), nn.Dropout(), nn.Linear(128, 1))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), args.lr)
        stages = [LinearLR(self.optimizer, total_iters=5), MultiStepLR(self.optimizer, [10, 20])]
        self.scheduler = SequentialLR(self.optimizer, stages, milestones=[5])

    def step(self):
        """Each of the three random generators has a say in the loss."""
        inputs = torch.tensor(np.random.randn(random.randint(8, 32), 16), dtype=self.args.dtype)
        loss = nn.functional.mse_loss(self.model(inputs), inputs.sum(1, keepdim=True))
        self.optimizer.zero_grad(), loss.backward(), self.optimizer.step(), self.scheduler.step()
        self.losses.append(loss.item())

    def save(self):
        checkpoint = {
            "args": self.args,
            "model": self.model.state_dict(),
            "progress": {
                "losses": self.losses,
                "optimizer": self.optimizer.state_dict(),
                "scheduler": self.scheduler.state_dict(),
                "random": (random.getstate(), np.random.get_state(), torch.get_rng_state()),
            },
        }
        ev.save(checkpoint, self.args.checkpoint, exact=True)

    @classmethod
    def resume(cls, path):
        run = cls(ev.load(path, select="args"))
        ev.load_into(run.model, path, select="model")
        progress = ev.load(path, select="progress")
        run.losses = progress["losses"]
        run.optimizer.load_state_dict(progress["optimizer"])
        run.scheduler.load_state_dict(progress["scheduler"])
        python, numpy, tensor = progress["random"]
        random.setstate(python), np.random.set_state(numpy), torch.set_rng_state(tensor)
        return run


def train(run, killed_at=None):
    while len(run.losses) < run.args.steps:
        run.step()
        if len(run.losses) == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if len(run.losses) % 4 == 0:
            run.save()
    return run.losses


def train_until_killed(args):
    train(Run(args), killed_at=14)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    args = Namespace(checkpoint=folder / "checkpoint.ev", seed=0, steps=30, lr=0.01, dtype=torch.float32)
    expected = train(Run(args))

    doomed = multiprocessing.get_context("spawn").Process(target=train_until_killed, args=(args,))
    doomed.start(), doomed.join()
    assert doomed.exitcode == -signal.SIGKILL

    run = Run.resume(args.checkpoint)
    assert (run.args, len(run.losses)) == (args, 12)
    assert train(run) == expected
    print(f"Killed at step 14 and resumed from step 12: all {len(expected)} losses are bit-identical.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
