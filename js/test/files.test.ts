import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { type TestContext, test } from "node:test";
import * as ev from "../src/index.js";
import { all, inChunks } from "./conformance.js";

const RECORDS = Array.from({ length: 100 }, (_, id) => ({
  id,
  data: new ev.Tensor(new Float32Array(5000).fill(id)),
}));
const FILE = ev.encodeFile(RECORDS, { metadata: { model: "m" } });
const TRUNCATED = { name: "DecodeError", kind: "truncated" };

/** On loopback. A test may change what it gives. */
async function serve(context: TestContext) {
  const state = { url: "", tag: '"1"', hasRanges: true, sent: 0, authorization: "" };
  const server = createServer((request, response) => {
    const range = state.hasRanges && /bytes=(\d+)-(\d+)/.exec(request.headers.range ?? "");
    const body = range ? FILE.subarray(Number(range[1]), Number(range[2]) + 1) : FILE;
    if (range) response.setHeader("Content-Range", `bytes ${range[1]}-${range[2]}/${FILE.length}`);
    response.writeHead(range ? 206 : 200, { ETag: state.tag }).end(body);
    state.sent += body.length;
    state.authorization = request.headers.authorization ?? "";
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => void server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return state;
}

test("a record comes from a server without the others", async (context) => {
  const server = await serve(context);
  const reader = await ev.Reader.open(server.url, { request: { headers: { Authorization: "dummy" } } });
  assert.deepEqual([reader.length, reader.metadata.get("model")], [100, "m"]);
  assert.deepEqual(await reader.get(42), RECORDS[42]);
  assert.ok(server.sent < FILE.length / 90);
  assert.equal(server.authorization, "dummy");
  assert.deepEqual(await all(reader), RECORDS);
  await assert.rejects(reader.get(100), RangeError);
  server.tag = '"2"';
  await assert.rejects(reader.get(0), /has changed/);
});

test("a server with no ranges is read as a stream", async (context) => {
  const server = await serve(context);
  server.hasRanges = false;
  await assert.rejects(ev.Reader.open(server.url), /use a StreamReader/);
  assert.deepEqual(await all(new ev.StreamReader((await fetch(server.url)).body!)), RECORDS);
});

test("a Blob, one of Node's streams, and joined files", async () => {
  const reader = await ev.Reader.open(new Blob([FILE, FILE]));
  assert.deepEqual([reader.length, await reader.get(199)], [200, RECORDS[99]]);
  assert.deepEqual(await all(new ev.StreamReader(Readable.from(inChunks(FILE, 7001)))), RECORDS);
});

test("a file that is cut anywhere is refused, unless that is allowed", async () => {
  const file = ev.encodeFile([1, 2]);
  for (let size = 0; size < file.length; size++) {
    const cut = file.subarray(0, size);
    assert.throws(() => ev.decodeFile(cut), TRUNCATED);
    await assert.rejects(all(new ev.StreamReader(inChunks(cut, 50))), TRUNCATED);
    await assert.rejects(ev.Reader.open(cut), TRUNCATED);
    assert.deepEqual(ev.decodeFile(cut, { allowUnfinished: true }).records, [1, 2].slice(0, size / 64));
  }
});

test("a record comes before the stream ends, and leaving the loop cancels it", async () => {
  let isCancelled = false;
  const stream = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(ev.encode("first", { checksum: true })),
    cancel: () => void (isCancelled = true),
  });
  const records = new ev.StreamReader(stream)[Symbol.asyncIterator]();
  assert.equal((await records.next()).value, "first");
  await records.return(undefined);
  assert.ok(isCancelled);
});

test("a frame over the limit is refused by its header", async () => {
  const header = ev.encode(new Uint8Array(5000), { checksum: true }).subarray(0, 32);
  const reader = new ev.StreamReader(inChunks(header, 32), { maxRecordBytes: 4096 });
  await assert.rejects(all(reader), { kind: "limit" });
  await assert.rejects((await ev.Reader.open(FILE, { maxRecordBytes: 4096 })).get(0), { kind: "limit" });
});
