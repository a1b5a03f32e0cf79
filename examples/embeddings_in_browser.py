"""A page in Chromium asks an ASGI app on loopback for embeddings, and gets the same numbers as Python."""

import contextlib
import shutil
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import uvicorn
from playwright.sync_api import sync_playwright
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from transformers import AutoModel, AutoTokenizer

import evalue_codec as ev

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MEDIA_TYPE = "application/vnd.evalue"
SENTENCES = ["The cat slept.", "Où est la gare ?", "A kitten took a nap. 🐈"]
PAGE = """<!doctype html><meta charset="utf-8"><script type="module">
import * as ev from "/library/index.js";

window.embed = async (sentences) => {
  const headers = { "Content-Type": ev.MEDIA_TYPE };
  const response = await fetch("/embed", { method: "POST", headers, body: ev.encode({ sentences }) });
  const { embeddings, tokens } = ev.decode(await response.arrayBuffer());
  return { shape: embeddings.shape, numbers: [...embeddings.data], tokens: [...tokens.data].map(String) };
};
</script>"""

model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)


@dataclass
class Query:
    sentences: list[str]


@torch.no_grad()
def embed(sentences):
    inputs = tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    return {"embeddings": model(**inputs).last_hidden_state[:, 0], "tokens": inputs["input_ids"]}


async def answer(request):
    query = ev.loads(await request.body(), type=Query)
    return Response(ev.dumps(embed(query.sentences), checksum=True), media_type=MEDIA_TYPE)


@contextlib.contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def main():
    routes = [
        Route("/", HTMLResponse(PAGE)),
        Route("/embed", answer, methods=["POST"]),
        Mount("/library", StaticFiles(directory=Path(__file__).parents[1] / "js/dist")),
    ]
    with serving(Starlette(routes=routes, max_body_size=1 << 16)) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        seen = page.evaluate("(sentences) => embed(sentences)", SENTENCES)
    expected = embed(SENTENCES)
    assert np.array_equal(np.reshape(seen["numbers"], seen["shape"]), expected["embeddings"].numpy())
    assert list(map(int, seen["tokens"])) == expected["tokens"].flatten().tolist()
    print(f"The page got embeddings of shape {seen['shape']}, with the same numbers as Python.")


if __name__ == "__main__":
    main()
