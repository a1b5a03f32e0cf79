import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as ev from "../src/index.js";
import { type Vector, WAYS, checkFile, checkValue, fromHex, neutral } from "./conformance.js";

function vectorsIn(name: string): Vector[] {
  return JSON.parse(readFileSync(`../spec/vectors/${name}.json`, "utf-8")) as Vector[];
}

const VALUES = [...vectorsIn("values"), ...vectorsIn("names")];
const FILES = vectorsIn("files");

for (const vector of VALUES) test(`value: ${vector.name}`, () => checkValue(vector));
for (const vector of FILES) test(`file: ${vector.name}`, () => checkFile(vector));

/** Seeded, so that a failure comes again. */
function* changesOf(vector: Vector, count: number): Generator<Uint8Array> {
  let state = vector.hex.length + 1;
  const below = (end: number) => (state = (state * 48271) % 0x7fffffff) % end;
  const original = fromHex(vector.hex);
  for (let done = 0; done < count && original.length > 0; done++) {
    const changed = original.slice(0, below(4) ? original.length : 1 + below(original.length));
    changed[below(changed.length)] = below(below(2) ? 16 : 256);
    yield changed;
  }
}

async function unlessRefused<T>(read: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof ev.DecodeError) return undefined;
    throw error;
  }
}

test("a changed value is refused, or is read and can be written again", async () => {
  const exact = { exact: true };
  // An empty IntList is written again as a List, which nests, and may be one too deep. A huge dim needs `exact`.
  const usual = VALUES.filter(({ rules }) => !rules.includes("V7") && !rules.includes("T3"));
  for (const changed of usual.flatMap((vector) => [...changesOf(vector, 200)])) {
    const value = await unlessRefused(() => ev.decode(changed, exact));
    assert.equal((await unlessRefused(() => ev.decode(changed))) === undefined, value === undefined);
    if (value === undefined) continue;
    const again = ev.decode(ev.encode(value, exact), exact);
    assert.deepEqual(ev.encode(again, exact), ev.encode(value, exact));
  }
});

test("a changed file never gives a wrong record", async () => {
  for (const vector of FILES.filter((one) => one.expected && !one.basic)) {
    const { list } = vector.expected as { list: unknown[] };
    for (const changed of changesOf(vector, 60)) {
      for (const way of Object.values(WAYS)) {
        const records = (await unlessRefused(() => way(changed)))?.records ?? [];
        assert.deepEqual(records.map(neutral), list.slice(0, records.length));
      }
    }
  }
});
