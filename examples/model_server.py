"""A client sends images to a ResNet-18 server over each transport, and gets the logits of a direct call."""

import asyncio
import multiprocessing
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import trustme
from resnet18 import ResNet18, preprocess

import evalue_codec as ev

IMAGENET_CATS = range(281, 286)
SHARED = {"framework": "torch", "shared_memory": True}


def serve(model, channel):
    with channel:
        for request in channel:
            channel.send({"logits": model(request["images"])})


def server_process(control, pipes, folder):
    """Serves each pipe, then one client on each socket, whose address it first sends over `control`."""
    model = ResNet18()
    for channel in pipes:
        serve(model, channel)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "authority.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(folder / "peer.pem")
    for address, context in [(folder / "socket", None)] * 2 + [
        (("", 0), None),
        (("", 0), tls),
        (("", 0), None),
    ]:
        with ev.ipc.listen(address, ssl=context, **SHARED) as listener:
            control.send(listener.address)
            serve(model, listener.accept())


def make_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "peer.pem")
    tls = ssl.create_default_context(cafile=folder / "authority.pem")
    tls.load_cert_chain(folder / "peer.pem")
    return tls


def main(folder):
    cat = np.load(Path(__file__).with_name("sample") / "cat.npy")
    request = {"images": preprocess(torch.from_numpy(np.stack([cat, cat[:, ::-1]])))}
    expected = {"logits": ResNet18()(request["images"])}
    assert all(label in IMAGENET_CATS for label in expected["logits"].argmax(1).tolist())

    def check(transport, reply):
        assert ev.diff(reply, expected) == []
        print(f"{transport}: the same logits")

    def ask(transport, channel):
        with channel:
            channel.send(request)
            check(transport, channel.recv(timeout=120))

    async def ask_async(address):
        async with await ev.ipc.open_connection(*address) as channel:
            await channel.send(request)
            check("asyncio", await channel.recv())

    tls = make_certificates(folder)
    mine, theirs = zip(ev.ipc.pipe(), ev.ipc.pipe(framework="torch"), ev.ipc.pipe(**SHARED), strict=True)
    arguments = (theirs[0], theirs[1:], folder)
    server = multiprocessing.get_context("spawn").Process(target=server_process, args=arguments, daemon=True)
    server.start()
    for end in theirs:
        end.close()

    ask("pipe", mine[1])
    ask("pipe with shared memory", mine[2])
    ask("Unix socket", ev.ipc.connect(mine[0].recv()))
    ask("Unix socket with shared memory", ev.ipc.connect(mine[0].recv(), shared_memory=True))
    ask("TCP", ev.ipc.connect(mine[0].recv()))
    ask("TLS with client certificates", ev.ipc.connect(mine[0].recv(), ssl=tls))
    asyncio.run(ask_async(mine[0].recv()))
    server.join()

    command = [sys.executable, __file__, "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ask("stdin and stdout", ev.ipc.attach(process))


if __name__ == "__main__":
    if "--stdio" in sys.argv:
        channel = ev.ipc.stdio(framework="torch")
        serve(ResNet18(), channel)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
