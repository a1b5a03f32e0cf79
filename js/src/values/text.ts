import { EncodeError, refuse } from "../errors.js";

const DECODER = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }); // which keeps a BOM as text
const ENCODER = new TextEncoder();
const LONE_SURROGATE = /\p{Surrogate}/u;

// Up to this size, a loop takes less time than a call of the TextDecoder.
const SHORT = 24;
const CODES = Array.from({ length: SHORT + 1 }, (_, size) => new Array<number>(size).fill(0));

// Keys come again and again, and the engine looks a string up far sooner if it has seen that very one.
const KNOWN_KEYS = new Array<string>(4096).fill("");

export function decodeText(bytes: Uint8Array, start: number, size: number): string {
  const ascii = size <= SHORT ? shortAscii(bytes, start, size) : undefined;
  if (ascii !== undefined) return ascii;
  try {
    return DECODER.decode(bytes.subarray(start, start + size));
  } catch (error) {
    if (error instanceof TypeError) refuse("invalid", "text is not valid UTF-8");
    refuse("limit", "text is longer than a string can be");
  }
}

export function decodeKey(bytes: Uint8Array, start: number, size: number): string {
  if (size > SHORT) return decodeText(bytes, start, size);
  let hash = size;
  for (let at = start; at < start + size; at++) hash = (hash * 31 + bytes[at]!) & (KNOWN_KEYS.length - 1);
  const known = KNOWN_KEYS[hash]!;
  if (isSpelled(known, bytes, start, size)) return known;
  const key = decodeText(bytes, start, size);
  if (key.length === size) KNOWN_KEYS[hash] = key; // only ASCII has a character for each byte
  return key;
}

/** @throws EncodeError where a TextEncoder would put another character in the place of one. */
export function encodeText(text: string): Uint8Array {
  if (LONE_SURROGATE.test(text))
    throw new EncodeError("text has half of a surrogate pair, which UTF-8 lacks");
  return ENCODER.encode(text);
}

function shortAscii(bytes: Uint8Array, start: number, size: number): string | undefined {
  const codes = CODES[size]!;
  for (let at = 0; at < size; at++) {
    const code = bytes[start + at]!;
    if (code > 0x7f) return undefined;
    codes[at] = code;
  }
  return String.fromCharCode.apply(null, codes);
}

function isSpelled(ascii: string, bytes: Uint8Array, start: number, size: number): boolean {
  if (ascii.length !== size) return false;
  for (let at = 0; at < size; at++) {
    if (ascii.charCodeAt(at) !== bytes[start + at]) return false;
  }
  return true;
}
