// The specification's vectors. It uses nothing of Node's, so a browser runs it too.
import * as ev from "../src/index.js";
import { smallestOrder } from "../src/values/layouts.js";

export interface Vector {
  name: string;
  rules: string[];
  hex: string;
  expected?: unknown;
  metadata?: unknown;
  crc32?: number;
  canonical?: boolean;
  finished?: boolean;
  error?: string;
  also?: string[];
  basic?: "unsupported" | "unchecked";
}

type Way = (bytes: Uint8Array) => Promise<ev.Contents>;

const EXACT = { exact: true, allowUnfinished: true };

export function fromHex(hex: string): Uint8Array {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

export function toHex({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function* inChunks(bytes: Uint8Array, size: number): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export const WAYS = {
  whole: async (bytes) => ev.decodeFile(bytes, EXACT),
  streamed: async (bytes) => {
    const reader = new ev.StreamReader(inChunks(bytes, 37), EXACT);
    return { records: await all(reader), metadata: reader.metadata, isFinished: reader.isFinished };
  },
  byIndex: async (bytes) => {
    const reader = await ev.Reader.open(bytes, EXACT);
    const records = await Promise.all(
      Array.from({ length: reader.length }, (_, number) => reader.get(number)),
    );
    return { records, metadata: reader.metadata, isFinished: reader.isFinished };
  },
} satisfies Record<string, Way>;

export async function checkValue(vector: Vector): Promise<void> {
  const bytes = fromHex(vector.hex);
  const read = async () => ev.decode(bytes, EXACT);
  if (isRefused(vector)) return checkRefusal(vector, read);
  const value = await read();
  const written = ev.encode(value, { exact: true, checksum: bytes[0] === 0x89 });
  if (vector.expected && !vector.basic) same(neutral(value), vector.expected);
  if (vector.canonical) same(toHex(written), vector.hex);
  same(neutral(ev.decode(written, EXACT)), neutral(value));
}

export async function checkFile(vector: Vector): Promise<void> {
  for (const [name, way] of Object.entries(WAYS)) {
    const read = () => way(fromHex(vector.hex));
    if (!isRefused(vector)) checkContents(vector, await read());
    else if (name !== "byIndex") await checkRefusal(vector, read);
    else if (hasPack(vector) && vector.error === undefined) await checkRefusal(vector, () => open(vector));
    else if (vector.rules.includes("L4")) await checkRefusal(vector, read, { anyKind: true });
  }
}

function checkContents(vector: Vector, { records, metadata, isFinished }: ev.Contents): void {
  if (vector.crc32 === undefined) same(neutral(records), vector.expected);
  else same(slowCrc32(fromHex(toHex((records[0] as ev.Tensor).data))), vector.crc32);
  same(metadata.size > 0 ? neutral(metadata) : undefined, vector.metadata);
  same(isFinished, vector.finished);
  if (vector.canonical) same(toHex(ev.encodeFile(records, { exact: true, metadata })), vector.hex);
}

/** A file that has packs is refused when it is opened, so no wrong length is ever seen. */
function open(vector: Vector): Promise<ev.Reader> {
  return ev.Reader.open(fromHex(vector.hex), EXACT);
}

function hasPack(vector: Vector): boolean {
  return vector.rules.some((rule) => rule.startsWith("P"));
}

function isRefused(vector: Vector): boolean {
  return vector.basic === "unsupported" || (vector.error !== undefined && vector.basic !== "unchecked");
}

/** A torn tail counts as truncated, although `allowUnfinished` passes over it. */
async function checkRefusal(vector: Vector, read: () => Promise<unknown>, { anyKind = false } = {}) {
  const kinds = vector.basic === "unsupported" ? ["unsupported"] : [vector.error, ...(vector.also ?? [])];
  const kind = await read().then(
    (found) => ((found as ev.Contents | null)?.isFinished === false ? "truncated" : "no refusal"),
    (error: unknown) => (error instanceof ev.DecodeError ? error.kind : Promise.reject(error)),
  );
  if (anyKind ? kind === "no refusal" : !kinds.includes(kind)) throw new Error(`${kind}, and not ${kinds}`);
}

function same(found: unknown, wanted: unknown): void {
  const [one, other] = [JSON.stringify(found), JSON.stringify(wanted)];
  if (one !== other) throw new Error(`${one}, and not ${other}`);
}

/** A value in the vectors' form. */
export function neutral(value: ev.Value): unknown {
  if (value === null) return { none: null };
  if (typeof value === "boolean") return { bool: value };
  if (typeof value === "string") return { string: value };
  if (typeof value === "bigint") return { int: String(value) };
  if (Number.isNaN(value)) return { double: "000000000000f87f" };
  if (typeof value === "number") return { double: toHex(Float64Array.of(value)) };
  if (value instanceof ev.OtherNaN) return { double: toHex(BigUint64Array.of(value.bits)) };
  if (value instanceof Uint8Array) return { bytes: toHex(value) };
  if (value instanceof ev.Named) return { named: { name: value.name, value: neutral(value.value) } };
  if (value instanceof Map) return { dict: Array.from(value, (pair) => pair.map(neutral)) };
  if (Array.isArray(value))
    return { [value instanceof ev.Tuple ? "tuple" : "list"]: Array.from(value, neutral) };
  const { dtype, shape, order } = value as ev.Tensor;
  const data = toHex((value as ev.Tensor).inCOrder().data);
  return { tensor: { dtype, shape, order: smallestOrder(shape, order), data } };
}

function slowCrc32(bytes: Uint8Array): number {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}
