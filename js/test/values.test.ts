import assert from "node:assert/strict";
import { test } from "node:test";
import * as ev from "../src/index.js";
import { fromHex, toHex } from "./conformance.js";

const back = (value: unknown) => ev.decode(ev.encode(value));
const refusal = (kind: ev.Refusal) => ({ name: "DecodeError", kind });

test("everyday values come back as they were", () => {
  const value = {
    numbers: [[0, -1, 2 ** 40], [1, 2.5], [-0], [NaN, Infinity], 1e300, [1, "a", null, true], [true]],
    text: ["", "é", "\ufeffa BOM", "😀".repeat(100), "a".repeat(127), "a".repeat(128), "\0"],
    é: ev.Tuple.of<ev.Value>(1, "a"),
    byNumber: new Map([[7, Uint8Array.of(1, 2)]]),
    named: new ev.Named("ev.set", [1]),
  };
  assert.deepEqual(back(value), value);
});

test("an integer that a number cannot hold is a bigint", () => {
  const edges = [2 ** 31, -(2 ** 31) - 1, 2 ** 53 - 1, 1 - 2 ** 53, 2n ** 53n, -(2n ** 53n), 2n ** 53n + 1n];
  for (const edge of [...edges, 2n ** 63n - 1n, -(2n ** 63n)]) {
    assert.deepEqual(back({ alone: edge, listed: [edge] }), { alone: edge, listed: [edge] });
  }
});

test("keys that objects inherit are data", () => {
  for (const key of ["__proto__", "constructor", "toString", "then"]) {
    const bytes = ev.encode(new Map([[key, { polluted: 1 }]]));
    const dict = ev.decode(bytes) as ev.Dict;
    assert.deepEqual(Object.entries(dict), [[key, { polluted: 1 }]]);
    assert.equal(Object.getPrototypeOf(dict), Object.prototype);
    assert.deepEqual(ev.encode(dict), bytes);
    const twice = Uint8Array.of(12, 2, ...bytes.subarray(2), ...bytes.subarray(2));
    assert.throws(() => ev.decode(twice), refusal("invalid"));
  }
});

test("keys that share a place in the cache stay apart", () => {
  const dict = Object.fromEntries(Array.from({ length: 20000 }, (_, number) => [`k${number}`, number]));
  assert.deepEqual(back([dict, dict]), [dict, dict]);
});

test("what has no stored form is refused with its path", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const keys = (...all: unknown[]) => new Map(all.map((key) => [key, 0]));
  const odd = [undefined, new Date(), new Set(), () => 1, Symbol(), "\ud800", 2n ** 63n];
  for (const value of [...odd, keys("a", 1), keys(1, 1n), keys(1.5), new DataView(new ArrayBuffer(1))]) {
    assert.throws(() => ev.encode({ a: [null, value] }), { name: "EncodeError", path: ["a", 1] });
  }
  assert.throws(() => ev.encode([1, , 2]), { message: "at [1]: undefined has no stored form" });
  assert.throws(() => ev.encode(cycle), /holds itself/);
});

test("a tensor is a view where it is aligned, and a copy elsewhere", () => {
  const data = BigInt64Array.of(2n ** 63n - 1n, -1n);
  const bytes = ev.encode(new ev.Tensor(data, [2, 1]));
  const shifted = Uint8Array.of(0, ...bytes).subarray(1);
  for (const source of [bytes, shifted]) {
    const tensor = ev.decode(source) as ev.Tensor;
    assert.deepEqual([tensor.dtype, tensor.shape, tensor.data], ["int64", [2, 1], data]);
    assert.equal(tensor.data.buffer === source.buffer, source === bytes);
  }
});

test("a Buffer at an odd place gives the right numbers", () => {
  const buffer = Buffer.from([0, ...ev.encode(Float32Array.of(1.5))]).subarray(1);
  assert.deepEqual((ev.decode(buffer) as ev.Tensor).data, Float32Array.of(1.5));
});

test("a transposed tensor is in C order, unless it is to be exact", () => {
  const bytes = fromHex("0102010203020100010002000300040005000600");
  assert.deepEqual((ev.decode(bytes) as ev.Tensor).data, Int16Array.of(1, 4, 2, 5, 3, 6));
  assert.deepEqual((ev.decode(bytes, { exact: true }) as ev.Tensor).order, [1, 0]);
});

test("a tensor must fit its data", () => {
  assert.throws(() => new ev.Tensor(new Float32Array(3), [2, 2]), RangeError);
  assert.throws(() => new ev.Tensor(new Float32Array(1), [-1, -1]), RangeError);
  assert.throws(() => new ev.Tensor(new Float32Array(4), [2, 2], { order: [0, 0] }), RangeError);
  assert.throws(() => new ev.Tensor(new Float32Array(2), [2], { dtype: "float16" }), TypeError);
  const tensor = new ev.Tensor(new Float32Array(2));
  structuredClone(tensor.data, { transfer: [tensor.data.buffer as ArrayBuffer] });
  assert.throws(() => ev.encode(tensor), /transferred/);
});

test("a canvas's pixels are uint8", () => {
  const pixels = back(new ev.Tensor(Uint8ClampedArray.of(1, 2, 3, 255), [1, 1, 4])) as ev.Tensor;
  assert.deepEqual([pixels.dtype, pixels.data], ["uint8", Uint8Array.of(1, 2, 3, 255)]);
});

test("a large tensor that comes twice is stored once", () => {
  const tensor = new ev.Tensor(new Float32Array(40000).fill(2));
  const bytes = ev.encode([tensor, tensor], { checksum: true });
  const [one, other] = ev.decode(bytes) as ev.Tensor[];
  assert.ok(bytes.length < 1.01 * tensor.data.byteLength && one === other);
  assert.deepEqual(one, tensor);
});

test("limits", () => {
  assert.throws(() => ev.decode(ev.encode([[[]]]), { maxDepth: 2 }), refusal("limit"));
  assert.throws(() => ev.decode(ev.encode([1, 2, 3]), { maxItems: 2 }), refusal("limit"));
  assert.throws(() => ev.decode(ev.encode({ a: 1, b: 2 }), { maxKeys: 1 }), refusal("limit"));
  assert.throws(() => ev.decode(ev.encode([]), { maxItems: NaN }), RangeError);
});

test("what is not bytes is a TypeError", () => {
  assert.throws(() => ev.decode("00" as never), TypeError);
  assert.equal(toHex(ev.encode(ev.decode(Uint8Array.of(5, 1).buffer))), "0501");
});
