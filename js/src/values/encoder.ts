import { EncodeError } from "../errors.js";
import { MAX_DEPTH, type WriteOptions } from "../options.js";
import { bytesOf } from "./bytes.js";
import { INT64, NARROW_INTS, type TypedArray, plainDTypeOf } from "./dtypes.js";
import { Output } from "./output.js";
import { TensorEncoder } from "./tensor-encoder.js";
import { Tensor } from "./tensor.js";
import { Named, OtherNaN, Tag, Tuple } from "./types.js";

type Key = string | number | bigint;

/** For a record, give `blobs`, and its large tensors and bytes are added to that. */
export function encodeValue(
  value: unknown,
  options: WriteOptions,
  blobs?: Uint8Array[],
): Uint8Array<ArrayBuffer> {
  const output = new Output();
  const encoder = new Encoder(output, new TensorEncoder(output, blobs), options.exact ?? false);
  try {
    encoder.value(value, 0);
  } catch (error) {
    if (error instanceof EncodeError && encoder.path.length > 0) {
      error.path.push(...encoder.path);
      error.message = `at ${encoder.path.map(subscript).join("")}: ${error.message}`;
    }
    throw error;
  }
  return output.finish();
}

/** An IntList even if it is empty, as an index needs. */
export function encodeIntList(items: readonly number[]): Uint8Array {
  const output = new Output();
  new Encoder(output, new TensorEncoder(output), false).ints(items);
  return output.finish();
}

class Encoder {
  /** To the value that is being written. */
  readonly path: Key[] = [];

  constructor(
    private readonly output: Output,
    private readonly tensors: TensorEncoder,
    private readonly exact: boolean,
  ) {}

  value(value: unknown, depth: number): void {
    const { output, tensors } = this;
    if (value === null) output.byte(Tag.None);
    else if (typeof value === "string") this.tagged(Tag.String).text(value);
    else if (typeof value === "boolean") this.tagged(Tag.Bool).byte(Number(value));
    else if (this.isInt(value)) this.tagged(Tag.Int).int(value);
    else if (isDouble(value)) this.tagged(Tag.Double).double(value);
    else if (value instanceof Tuple) this.items(Tag.Tuple, value, depth);
    else if (Array.isArray(value))
      this.list(Array.from(value), depth); // which makes a hole `undefined`
    else if (isPlainObject(value)) this.dict(Object.entries(value), depth);
    else if (value instanceof Map) this.dict([...value], depth);
    else if (isBytes(value)) tensors.taggedBytes(bytesOf(value));
    else if (isTensor(value)) this.tensor(value);
    else if (value instanceof Named) this.named(value, depth);
    else throw new EncodeError(`${kindOf(value)} has no stored form`);
  }

  ints(items: readonly (number | bigint)[]): void {
    const holds = (least: number, end: number) => items.every((item) => least <= item && item < end);
    const [facts] = NARROW_INTS.find(([, least, end]) => holds(least, end)) ?? [INT64];
    this.tagged(Tag.IntList).uvar(items.length);
    this.output.byte(facts.code);
    if (facts === INT64) this.each(items, (item) => this.output.int(item));
    else for (const item of items) this.output.narrowInt(Number(item), facts.size);
  }

  private tagged(tag: number): Output {
    this.output.byte(tag);
    return this.output;
  }

  private isInt(value: unknown): value is number | bigint {
    return typeof value === "bigint" || (!this.exact && Number.isSafeInteger(value) && !Object.is(value, -0));
  }

  private tensor(tensor: Tensor | TypedArray): void {
    this.output.byte(Tag.Tensor);
    this.tensors.tensor(tensor);
  }

  /** Rule W1. Whole numbers among others are floats too, since JavaScript does not tell 1 from 1.0. */
  private list(items: unknown[], depth: number): void {
    const { output, tensors } = this;
    if (items.length === 0) this.items(Tag.List, items, depth);
    else if (items.every((item) => this.isInt(item))) this.ints(items);
    else if (items.every(isDouble)) this.counted(Tag.DoubleList, items, (item) => output.double(item));
    else if (items.every(isBool)) this.counted(Tag.BoolList, items, (item) => output.byte(Number(item)));
    else if (items.every(isTensor)) this.counted(Tag.TensorList, items, (item) => tensors.tensor(item));
    else this.items(Tag.List, items, depth);
  }

  private items(tag: number, items: readonly unknown[], depth: number): void {
    const inner = inside(depth);
    this.counted(tag, items, (item) => this.value(item, inner));
  }

  private counted<T>(tag: number, items: readonly T[], write: (item: T) => void): void {
    this.tagged(tag).uvar(items.length);
    this.each(items, write);
  }

  private each<T>(items: readonly T[], write: (item: T) => void): void {
    const last = this.path.push(0) - 1;
    for (let index = 0; index < items.length; index++) {
      this.path[last] = index;
      write(items[index] as T);
    }
    this.path.pop();
  }

  private dict(entries: [unknown, unknown][], depth: number): void {
    const inner = inside(depth);
    const hasTextKeys = entries.every(([key]) => typeof key === "string");
    if (!hasTextKeys) requireDistinctInts(entries.map(([key]) => key));
    this.tagged(hasTextKeys ? Tag.DictStringKey : Tag.DictIntKey).uvar(entries.length);
    for (const [key, value] of entries as [Key, unknown][]) {
      this.path.push(key);
      if (typeof key === "string") this.output.text(key);
      else this.output.int(key);
      this.value(value, inner);
      this.path.pop();
    }
  }

  private named({ name, value }: Named, depth: number): void {
    this.tagged(Tag.Named).text(name);
    this.value(value, inside(depth));
  }
}

function inside(depth: number): number {
  if (depth < MAX_DEPTH) return depth + 1;
  throw new EncodeError(`containers are nested more than ${MAX_DEPTH} deep, or one holds itself`);
}

function requireDistinctInts(keys: unknown[]): void {
  if (!keys.every((key): key is number | bigint => typeof key === "bigint" || Number.isSafeInteger(key))) {
    throw new EncodeError("the keys of a Map must be all text, or all integers");
  }
  if (new Set(keys.map(BigInt)).size < keys.length) {
    throw new EncodeError("a Map has one key both as a number and as a bigint");
  }
}

function isBool(value: unknown): value is boolean {
  return typeof value === "boolean";
}

function isDouble(value: unknown): value is number | OtherNaN {
  return typeof value === "number" || value instanceof OtherNaN;
}

function isBytes(value: unknown): value is Uint8Array | ArrayBuffer {
  return value instanceof Uint8Array || value instanceof ArrayBuffer;
}

function isTensor(value: unknown): value is Tensor | TypedArray {
  return value instanceof Tensor || (ArrayBuffer.isView(value) && !isBytes(value) && !!plainDTypeOf(value));
}

function isPlainObject(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function kindOf(value: unknown): string {
  if (value === undefined) return "undefined";
  return typeof value === "object" ? `an instance of ${value?.constructor?.name}` : `a ${typeof value}`;
}

function subscript(key: Key): string {
  return `[${typeof key === "string" ? JSON.stringify(key) : key}]`;
}
