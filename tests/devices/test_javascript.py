"""The TypeScript library, with Python as the judge, as a package, and in Chromium."""

import functools
import http.server
import io
import json
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import uvicorn
from hypothesis import given, settings
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED
from tests.support.helpers import ROOT, assert_same, written
from tests.support.strategies import mutations, tensors, values

pytestmark = pytest.mark.js


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Runs code in a project outside the checkout, which has installed what `npm pack` gives."""
    project = tmp_path_factory.mktemp("project")
    (project / "package.json").write_text('{"type": "module"}')
    subprocess.run(["npm", "pack", "--silent", "--pack-destination", project], cwd=ROOT / "js", check=True)
    subprocess.run(
        ["npm", "install", "--silent", "--offline", *project.glob("*.tgz")], cwd=project, check=True
    )

    def run(code, data=b""):
        start = 'import * as ev from "evalue-codec"; import * as fs from "node:fs";'
        (project / "main.js").write_text(f"{start}\n{code}")
        return subprocess.run(
            ["node", "main.js"], cwd=project, input=data, stdout=subprocess.PIPE, check=True
        ).stdout

    run.project = project
    return run


def drawn(strategy, count):
    found = []
    settings(max_examples=count)(given(strategy)(lambda value: found.append(value)))()
    return found


def mapped(node, function, records, options="{}"):
    """A file of what a JavaScript function gives for each record."""
    code = f"""
        const {{ records }} = ev.decodeFile(fs.readFileSync(0), {options});
        process.stdout.write(ev.encodeFile(records.map({function}), {options}));"""
    return node(code, written(records))


def test_with_exact_the_bytes_equal_pythons(node):
    large = [np.resize(small, (20_000, 1, 4)).transpose(2, 1, 0) for small in drawn(tensors(), 20)]
    records = [*drawn(values, 600), {"blobs": large, "tied": large[::-1], "bytes": bytes(70_000)}]
    assert mapped(node, "(record) => record", records, "{ exact: true }") == written(records)


def test_a_tensor_has_its_elements_in_c_order(node, path):
    arrays = drawn(tensors(), 300)
    path.write_bytes(mapped(node, "(tensor) => tensor", arrays))
    assert_same(list(ev.Reader(path)), [ev.loads(ev.dumps(array.copy("C"))) for array in arrays])


def test_every_half_float_becomes_the_same_float32(node, path):
    arrays = [np.arange(65536, dtype="u2").view(dtype) for dtype in (np.float16, ml_dtypes.bfloat16)]
    path.write_bytes(mapped(node, "(tensor) => tensor.toFloat32Array()", arrays))
    for found, array in zip(ev.Reader(path), arrays, strict=True):
        np.testing.assert_array_equal(found, array.astype("f4"), strict=True)


def test_it_refuses_the_damaged_values_that_python_refuses(node, path):
    """But for those with a name, which a basic reader does not look into."""
    cases = [data for data in drawn(mutations(values.map(ev.dumps)), 1500) if b"ev." not in data]
    accepts = "(bytes) => { try { ev.decode(bytes, { exact: true }); return true; } catch { return false; } }"
    path.write_bytes(mapped(node, accepts, cases))
    for data, is_accepted in zip(cases, ev.Reader(path), strict=True):
        try:
            ev.loads(data)
        except ev.DecodeError:
            assert not is_accepted, data
        else:
            assert is_accepted, data


def test_it_reads_what_release_1_wrote(node):
    data = (ROOT / "tests/compatibility/v1/everything.ev").read_bytes()
    code = """
        const exact = { exact: true };
        process.stdout.write(ev.encodeFile(ev.decodeFile(fs.readFileSync(0), exact).records, exact));"""
    assert node(code, data) == written(ev.Reader(io.BytesIO(data), registry=AS_STORED))


def test_the_manuals_examples_have_the_right_types(node):
    code = "\n".join(re.findall(r"```js\n(.*?)```", (ROOT / "docs/web.md").read_text("utf-8"), re.DOTALL))
    (node.project / "manual.ts").write_text(code)
    options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]
    subprocess.run([ROOT / "js/node_modules/.bin/tsc", *options, "manual.ts"], cwd=node.project, check=True)


@pytest.fixture(scope="module")
def page():
    """A page in Chromium, whose server has the compiled library and its tests."""
    from playwright.sync_api import sync_playwright

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT / "js/build")
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield page
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "checker"), [("values", "checkValue"), ("names", "checkValue"), ("files", "checkFile")]
)
def test_the_vectors_hold_in_chromium(page, name, checker):
    check = """async ([checker, vectors]) => {
        const conformance = await import("/test/conformance.js");
        const failures = [];
        for (const vector of vectors) {
            await conformance[checker](vector).catch(() => failures.push(vector.name));
        }
        return failures;
    }"""
    vectors = json.loads((ROOT / f"spec/vectors/{name}.json").read_text("utf-8"))
    assert vectors and page.evaluate(check, [checker, vectors]) == []


def test_chromium_reads_a_file_of_another_origin(page, path):
    """By ranges and as a stream, from Starlette, with the headers that the manual asks for."""
    path.write_bytes(written([{"id": 2**62 + n, "data": np.full(9000, n, "f4")} for n in range(50)]))
    app = CORSMiddleware(StaticFiles(directory=path.parent), ["*"], expose_headers=["Content-Range", "ETag"])
    read = """async (url) => {
        const ev = await import("/src/index.js");
        const records = [await (await ev.Reader.open(url)).get(42)];
        for await (const record of new ev.StreamReader((await fetch(url)).body)) records.push(record);
        return records.map(({ id, data }) => [String(id), data.data.at(-1)]);
    }"""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(server.run, [listener])
        try:
            found = page.evaluate(read, f"http://127.0.0.1:{listener.getsockname()[1]}/{path.name}")
        finally:
            server.should_exit = True
    assert found == [[str(2**62 + n), n] for n in (42, *range(50))]
