import { refuse } from "./errors.js";
import { decodeFrame } from "./frames/decoder.js";
import { encodeFrame } from "./frames/encoder.js";
import { Kind, readHeader, startsWithMagic } from "./frames/header.js";
import type { ReadOptions, WriteOptions } from "./options.js";
import { bytesOf } from "./values/bytes.js";
import { decodeValue } from "./values/decoder.js";
import { encodeValue } from "./values/encoder.js";
import type { Value } from "./values/types.js";

/**
 * The bytes of one value, which Python reads with `ev.loads`. With `checksum`, a reader finds any damage.
 *
 * @throws EncodeError for what has no stored form, such as `undefined` or a Date.
 */
export function encode(
  value: unknown,
  options: WriteOptions & { readonly checksum?: boolean } = {},
): Uint8Array<ArrayBuffer> {
  return options.checksum ? encodeFrame(Kind.Record, value, options) : encodeValue(value, options);
}

/**
 * The value in bytes from `encode`, or from Python's `ev.dumps`. Its tensors and bytes are views of `data`.
 *
 * @throws DecodeError
 */
export function decode(data: Uint8Array | ArrayBuffer, options: ReadOptions = {}): Value {
  const bytes = data.constructor === Uint8Array ? data : bytesOf(data);
  if (!startsWithMagic(bytes)) return decodeValue(bytes, options);
  const header = readHeader(bytes);
  if (header.size > bytes.length) refuse("truncated", "the bytes end inside their frame");
  if (header.kind !== Kind.Record || header.size < bytes.length) {
    refuse("invalid", "these bytes are more than one record, as a file is; use decodeFile");
  }
  return decodeFrame(header, bytes, options);
}
