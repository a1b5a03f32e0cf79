import { viewOf } from "../values/bytes.js";

// "Slicing by 8": table n gives the effect of a byte that has n more bytes after it.
const SLICES = 8;
const POLYNOMIAL = 0xedb88320;
const TABLES = makeTables();

/** The CRC-32 of zlib. `earlier` is that of the bytes before these. */
export function crc32(bytes: Uint8Array, earlier = 0): number {
  const view = viewOf(bytes);
  const end = bytes.length;
  let crc = ~earlier;
  let at = 0;
  for (; at + SLICES <= end; at += SLICES) {
    crc = effectOf(crc ^ view.getInt32(at, true), 4) ^ effectOf(view.getInt32(at + 4, true), 0);
  }
  for (; at < end; at++) crc = TABLES[(crc ^ bytes[at]!) & 0xff]! ^ (crc >>> 8);
  return ~crc >>> 0;
}

function effectOf(word: number, bytesAfter: number): number {
  const first = bytesAfter * 256;
  return (
    TABLES[first + 768 + (word & 0xff)]! ^
    TABLES[first + 512 + ((word >>> 8) & 0xff)]! ^
    TABLES[first + 256 + ((word >>> 16) & 0xff)]! ^
    TABLES[first + (word >>> 24)]!
  );
}

function makeTables(): Int32Array {
  const tables = new Int32Array(256 * SLICES);
  for (let byte = 0; byte < 256; byte++) {
    let crc = byte;
    for (let slice = 0; slice < SLICES; slice++) {
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
      tables[256 * slice + byte] = crc;
    }
  }
  return tables;
}
