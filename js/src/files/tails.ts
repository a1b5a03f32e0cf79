import { DecodeError } from "../errors.js";
import { type Header, readHeader } from "../frames/header.js";
import { isAllZeros } from "../values/bytes.js";

/** The header that starts these bytes, or `undefined` if they are the first part of one. */
export function headerUnlessTorn(bytes: Uint8Array): Header | undefined {
  try {
    return readHeader(bytes);
  } catch (error) {
    if (error instanceof DecodeError && error.kind === "truncated") return undefined;
    throw error;
  }
}

/** Whether all that is left is zeros, as a file's end may be after a power cut. */
export async function areAllZeros(chunks: AsyncIterable<Uint8Array>): Promise<boolean> {
  for await (const chunk of chunks) {
    if (!isAllZeros(chunk)) return false;
  }
  return true;
}
