"""Two uvicorn workers serve a model and log each request. `evalue sql` and Python then query the log."""

import collections
import contextlib
import csv
import datetime
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import evalue_codec as ev

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {
    "billing": "A question about a payment, an invoice or a refund.",
    "delivery": "A question about the shipping or delivery of a package.",
    "account": "A question about logging in, a password or account settings.",
}
WORKERS = 2
MESSAGES = Path(__file__).with_name("sample") / "messages.csv"  # its topics are model-labelled

PERCENTILES = "select predicted, quantile_cont(latency_ms, 0.99) as p99 from records group by 1 order by 1"
ACCURACY = """
    select topic, avg((predicted = topic)::int) as accuracy
    from records join 'messages.csv' using (message_id) group by 1 order by 1
"""


def load_classifier():
    """Return a function that gives the topic whose description is nearest to a text."""
    import torch  # here, since only the workers need it
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(1)
    model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)

    @torch.no_grad()
    def embed(text):
        states = model(**tokenizer(text, truncation=True, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0)

    topics = torch.stack([embed(description) for description in TOPICS.values()])

    def classify(text):
        scores = topics @ embed(text)
        return {"predicted": list(TOPICS)[scores.argmax()], "scores": scores}

    return classify


@contextlib.asynccontextmanager
async def lifespan(app):
    """Every worker opens the same pattern, and gets shards of its own."""
    classify = load_classifier()
    pattern = os.environ["REQUEST_LOG"]
    with ev.datasets.ShardWriter(pattern, "a", compress="zstd", max_seconds=3600) as log:
        yield {"classify": classify, "log": log}


async def answer(request):
    message = await request.json()
    now, started = datetime.datetime.now(datetime.UTC), time.perf_counter()
    result = request.state.classify(message["text"])
    latency_ms = 1000 * (time.perf_counter() - started)
    request.state.log.write(
        {"time": now, "worker": os.getpid(), **message, **result, "latency_ms": latency_ms}
    )
    return JSONResponse({"topic": result["predicted"], "worker": os.getpid()})


app = Starlette(routes=[Route("/classify", answer, methods=["POST"])], lifespan=lifespan)


@contextlib.contextmanager
def serving(logs):
    """Run uvicorn on loopback. It closes the logs when it is told to stop."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "log_requests:app", f"--app-dir={Path(__file__).parent}"]
    command += ["--host=127.0.0.1", f"--port={port}", f"--workers={WORKERS}", "--log-level=warning"]
    command += ["--timeout-worker-healthcheck=60"]  # importing torch can take a while
    with subprocess.Popen(command, env=os.environ | {"REQUEST_LOG": str(logs / "requests-*.ev")}) as server:
        try:
            deadline = time.monotonic() + 300
            while len(list(logs.glob("*.ev"))) < WORKERS:
                assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/classify"
        finally:
            server.terminate()


def send_requests(url, messages):
    """Send the messages again and again, until each worker has answered some. Return the replies."""
    replies = []
    client = httpx.Client(
        headers={"Connection": "close"}, transport=httpx.HTTPTransport(retries=5), timeout=60, trust_env=False
    )

    def ask(message):
        request = {"message_id": int(message["message_id"]), "text": message["text"]}
        return client.post(url, json=request).raise_for_status().json()

    with client, ThreadPoolExecutor(8) as pool:
        while len({reply["worker"] for reply in replies}) < WORKERS:
            assert len(replies) < 5000, "one worker got every request"
            replies += pool.map(ask, 10 * messages)
    return replies


def by_command(logs, query):
    command = [sys.executable, "-m", "evalue_codec", "sql", logs, query, "--json"]
    printed = subprocess.run(command, cwd=MESSAGES.parent, stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(line).values() for line in printed.splitlines())


def by_function(logs, query):
    with contextlib.chdir(MESSAGES.parent):
        return dict(row.values() for row in ev.sql(logs, query).to_pylist())


def by_loop(records, messages):
    """Answer both queries with no SQL."""
    topics = {int(message["message_id"]): message["topic"] for message in messages}
    latencies, hits = collections.defaultdict(list), collections.defaultdict(list)
    for record in records:
        topic = topics[record["message_id"]]
        latencies[record["predicted"]].append(record["latency_ms"])
        hits[topic].append(record["predicted"] == topic)
    return {
        PERCENTILES: {topic: np.percentile(values, 99) for topic, values in latencies.items()},
        ACCURACY: {topic: np.mean(values) for topic, values in hits.items()},
    }


def main(logs):
    messages = list(csv.DictReader(MESSAGES.read_text("utf-8").splitlines()))
    with serving(logs) as url:
        replies = send_requests(url, messages)

    with ev.Reader(logs) as reader:
        records = list(reader)
    logged = collections.Counter((record["worker"], record["predicted"]) for record in records)
    assert logged == collections.Counter((reply["worker"], reply["topic"]) for reply in replies)
    size = sum(path.stat().st_size for path in logs.iterdir())
    print(f"{WORKERS} workers logged {len(records)} requests, in {size / len(records):.0f} bytes each.")

    titles = {PERCENTILES: "99th percentile of latency, in ms", ACCURACY: "Agreement with the labels"}
    for query, expected in by_loop(records, messages).items():
        found = by_command(logs, query)
        assert found == by_function(logs, query) and found.keys() == expected.keys()
        assert np.allclose([found[topic] for topic in expected], list(expected.values()), rtol=1e-12, atol=0)
        print(f"{titles[query]}:", ", ".join(f"{topic} {value:.2f}" for topic, value in found.items()))
    print("evalue sql, ev.sql and a plain loop agree.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
