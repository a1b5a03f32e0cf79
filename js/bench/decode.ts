// For each path on its input, it prints the seconds that one decoding of that file's bytes takes.
import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { createInterface } from "node:readline";
import { Decoder } from "@msgpack/msgpack";
import { decode } from "../src/index.js";

const SECONDS = Number(process.argv[2]);
const msgpack = new Decoder(); // one that is used again is its fastest way
const text = new TextDecoder();
const DECODERS: Record<string, (bytes: Uint8Array) => unknown> = {
  ".ev": decode,
  ".msgpack": (bytes) => msgpack.decode(bytes),
  ".json": (bytes) => JSON.parse(text.decode(bytes)),
};

function secondsFor(work: () => unknown): number {
  for (let count = 1; ; count *= 2) {
    const start = performance.now();
    for (let done = 0; done < count; done++) work();
    const elapsed = (performance.now() - start) / 1000;
    if (elapsed >= SECONDS) return elapsed / count;
  }
}

for await (const path of createInterface(process.stdin)) {
  const bytes = new Uint8Array(readFileSync(path));
  const decoder = DECODERS[extname(path)]!;
  console.log(secondsFor(() => decoder(bytes)));
}
