import type { WriteOptions } from "../options.js";
import { joined } from "../values/bytes.js";
import { encodeIntList, encodeValue } from "../values/encoder.js";
import { Output } from "../values/output.js";
import { crc32 } from "./crc32.js";
import { CHECKED_PIECE, CRC_SIZE, HEADER_SIZE, Kind, MAGIC, VERSION, aligned, entryOf } from "./header.js";

const NOTHING = new Uint8Array();

export function encodeFrame(kind: number, value: unknown, options: WriteOptions): Uint8Array<ArrayBuffer> {
  const blobs: Uint8Array[] = [];
  const bytes = encodeValue(value, options, kind === Kind.Record ? blobs : undefined);
  return frameOf(kind, bytes, blobs, NOTHING);
}

/** The index of the frames that start a file. */
export function encodeIndex(frames: readonly Uint8Array[]): Uint8Array {
  const entries = frames.map((frame) => entryOf(frame[5]!, frame.length));
  const ending = new Output();
  ending.put(crcField(joined(frames.map((frame) => frame.subarray(-CRC_SIZE))))); // the binding
  ending.int(frames.reduce((offset, frame) => offset + frame.length, 0));
  return frameOf(Kind.Index, encodeIntList(entries), [], ending.finish());
}

function frameOf(
  kind: number,
  value: Uint8Array,
  blobs: Uint8Array[],
  ending: Uint8Array,
): Uint8Array<ArrayBuffer> {
  const head = joined([value, tableOf(blobs)]);
  const crcs = [crcField(head)];
  const body = [head, crcs[0]!];
  let size = HEADER_SIZE + head.length + CRC_SIZE;
  for (const blob of blobs) {
    const fields = pieceCrcs(blob);
    body.push(new Uint8Array(aligned(size) - size), blob, fields);
    crcs.push(fields);
    size = aligned(size) + blob.length + fields.length;
  }
  size += ending.length + CRC_SIZE;
  const header = headerOf(kind, aligned(size), value.length, blobs.length);
  const closing = crcField(joined([header.subarray(-CRC_SIZE), ...crcs, ending]));
  return joined([header, ...body, new Uint8Array(aligned(size) - size), ending, closing]);
}

function headerOf(kind: number, size: number, valueSize: number, blobCount: number): Uint8Array {
  const output = new Output();
  output.put([...MAGIC, VERSION, kind, 0, 0]);
  output.int(size);
  output.int(valueSize);
  output.narrowInt(blobCount, 4);
  output.put(crcField(output.finish()));
  return output.finish();
}

function tableOf(blobs: readonly Uint8Array[]): Uint8Array {
  const output = new Output();
  for (const blob of blobs) {
    output.byte(0); // no codec, so the stored size is the raw size
    output.int(blob.length);
    output.int(blob.length);
  }
  return output.finish();
}

function pieceCrcs(blob: Uint8Array): Uint8Array {
  const fields = [];
  for (let start = 0; start < blob.length; start += CHECKED_PIECE) {
    fields.push(crcField(blob.subarray(start, start + CHECKED_PIECE)));
  }
  return joined(fields);
}

function crcField(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(Uint32Array.of(crc32(bytes)).buffer);
}
