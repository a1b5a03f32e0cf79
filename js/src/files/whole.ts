import { EncodeError } from "../errors.js";
import { encodeFrame, encodeIndex } from "../frames/encoder.js";
import { Kind } from "../frames/header.js";
import type { FileOptions, WriteOptions } from "../options.js";
import { bytesOf, isAllZeros, joined } from "../values/bytes.js";
import type { Value } from "../values/types.js";
import { Chain } from "./chain.js";
import { headerUnlessTorn } from "./tails.js";

/** All that a file holds. One from Python's `ev.save` has one record. */
export interface Contents {
  readonly records: Value[];
  readonly metadata: Map<string, Value>;
  /** It is false only with `allowUnfinished`. */
  readonly isFinished: boolean;
}

/**
 * Verify and read a whole file. Its tensors and bytes are views of `data`.
 *
 * @throws DecodeError
 */
export function decodeFile(data: Uint8Array | ArrayBuffer, options: FileOptions = {}): Contents {
  const chain = new Chain(options);
  const records = [];
  let rest = bytesOf(data);
  while (!isAllZeros(rest)) {
    const header = chain.here(() => headerUnlessTorn(rest));
    if (!header || header.size > rest.length) break;
    const record = chain.read(header, rest.subarray(0, header.size));
    if (record !== undefined) records.push(record);
    rest = rest.subarray(header.size);
  }
  chain.end(rest.length > 0);
  return { records, metadata: chain.metadata, isFinished: chain.isFinished };
}

/**
 * The bytes of a file, which Python reads with `ev.Reader`, or with `ev.load` if it has one record.
 *
 * @throws EncodeError
 */
export function encodeFile(
  records: Iterable<unknown>,
  options: WriteOptions & { readonly metadata?: ReadonlyMap<string, unknown> | Record<string, unknown> } = {},
): Uint8Array<ArrayBuffer> {
  const { metadata = {} } = options;
  const facts = new Map<unknown, unknown>(metadata instanceof Map ? metadata : Object.entries(metadata));
  if ([...facts.keys()].some((key) => typeof key !== "string")) {
    throw new EncodeError("the keys of metadata must be text");
  }
  const frames = facts.size > 0 ? [encodeFrame(Kind.Metadata, facts, options)] : [];
  for (const record of records) frames.push(encodeFrame(Kind.Record, record, options));
  return joined([...frames, encodeIndex(frames)]);
}
