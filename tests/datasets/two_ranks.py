"""`two_ranks.py TRAINER RANK` trains for two epochs, and saves the records that this rank saw."""

import json
import os
import re
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from evalue_codec.datasets import StreamingDataset

BATCH = 24  # which leaves a short batch on each rank


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen = []

    def forward(self, n):
        self.seen += n.tolist()
        return {"loss": (self.weight * n).mean()}


def with_lightning(options, workers):
    import lightning
    from lightning.pytorch.strategies import DDPStrategy

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.001)

        def on_train_epoch_end(self):
            epochs.append(self.model.seen)
            self.model.seen = []

    epochs = []
    module = Module()
    module.model = Model()
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy=DDPStrategy(), max_epochs=2, barebones=True
    )
    trainer.fit(module, DataLoader(stream(options), BATCH, num_workers=workers))
    return epochs


def with_accelerate(options, dispatches):
    from accelerate import Accelerator, DataLoaderConfiguration

    configuration = DataLoaderConfiguration(dispatch_batches=dispatches)
    accelerator = Accelerator(cpu=True, dataloader_config=configuration)
    loader = accelerator.prepare(DataLoader(stream(options), 32, num_workers=2))
    return [[number for batch in loader for number in batch["n"].tolist()] for _ in range(2)]


def with_transformers(options, workers):
    import transformers

    class Counting(transformers.TrainerCallback):
        def on_epoch_end(self, *arguments, **options):
            epochs.append(model.seen)
            model.seen = []

    epochs = []
    model = Model()
    arguments = transformers.TrainingArguments(
        "out",
        use_cpu=True,
        ddp_backend="gloo",
        num_train_epochs=2,
        per_device_train_batch_size=32,
        dataloader_num_workers=workers,
        save_strategy="no",
        disable_tqdm=True,
    )
    transformers.Trainer(model, arguments, train_dataset=stream(options), callbacks=[Counting()]).train()
    return epochs


def stream(options):
    return StreamingDataset("data.ev", shuffle=True, **options)


def following_advice(train, variant):
    """Run it as a user would: with no option at first, and then with whatever an error says to pass."""
    options = {}
    while True:
        try:
            return train(options, variant)
        except ValueError as error:
            advice = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", str(error))}
            if advice.items() <= options.items():
                raise
            options |= advice


def main(trainer, rank):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2")
    os.environ.update(LOCAL_WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT="9", OMP_NUM_THREADS="1")
    torch.distributed.init_process_group("gloo", f"file://{Path.cwd()}/store", rank=int(rank), world_size=2)
    train, variants = {
        "lightning": (with_lightning, [0, 4]),
        "accelerate": (with_accelerate, [False, True]),
        "transformers": (with_transformers, [0, 2]),
    }[trainer]
    seen = {str(variant): following_advice(train, variant) for variant in variants}
    Path(f"{rank}.json").write_text(json.dumps(seen))
    torch.distributed.destroy_process_group()
    # The trainer keeps the group, and so gloo's threads. One that frees a tensor while Python exits would
    # abort the process, with torch alone.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
