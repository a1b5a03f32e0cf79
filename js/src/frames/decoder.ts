import { refuse, refuseNewer } from "../errors.js";
import type { ReadOptions } from "../options.js";
import { isAllZeros, viewOf } from "../values/bytes.js";
import { decodeValue } from "../values/decoder.js";
import { Tag, type Value } from "../values/types.js";
import { crc32 } from "./crc32.js";
import { BLOB_ENTRY_SIZE, CHECKED_PIECE, COMPRESSED_VALUE, CRC_SIZE, HEADER_SIZE, Kind } from "./header.js";
import { type Header, aligned, endingSize, pieceCount, refuseCompressed, sizeAt } from "./header.js";

const WHOLE = Number.MAX_SAFE_INTEGER; // as the size of a piece
const ZSTD = 1;

/** Verify a whole frame, and give its value; or null, for a kind that is skipped. */
export function decodeFrame(header: Header, frame: Uint8Array, options: ReadOptions): Value {
  const parts = new Parts(frame, endingSize(header.version, header.kind));
  const head = parts.next(header.valueSize + header.blobCount * BLOB_ENTRY_SIZE, WHOLE);
  const blobs = readBlobs(header, viewOf(head.subarray(header.valueSize)), parts);
  parts.close();
  if (header.kind >= Kind.FirstSkippable) return null;
  if (header.flags & COMPRESSED_VALUE) refuseCompressed();
  const value = decodeValue(head.subarray(0, header.valueSize), options, blobs);
  if (header.kind === Kind.Index && head[0] !== Tag.IntList) refuse("invalid", "an index must be an IntList");
  if (header.kind === Kind.Metadata && head[0] !== Tag.DictStringKey) {
    refuse("invalid", "metadata must be a dict whose keys are text");
  }
  return value;
}

function readBlobs(header: Header, table: DataView, parts: Parts): Uint8Array[] {
  const blobs = [];
  for (let at = 0; at < table.byteLength; at += BLOB_ENTRY_SIZE) {
    const codec = table.getUint8(at);
    const size = sizeAt(table, at + 1);
    if (codec === ZSTD) refuseCompressed();
    if (codec > ZSTD) refuseNewer("an unknown codec");
    if (size !== sizeAt(table, at + 9)) refuse("invalid", "a blob's two sizes do not agree");
    parts.align();
    blobs.push(parts.next(size, header.version > 1 ? CHECKED_PIECE : WHOLE));
  }
  return blobs;
}

/** After its header, a frame is a row of parts, each followed by its CRCs; and then the fields that close it. */
class Parts {
  private at = HEADER_SIZE;
  private closing: number;
  private readonly view: DataView;
  private readonly ending: number;

  constructor(
    private readonly frame: Uint8Array,
    private readonly endingSize: number,
  ) {
    this.view = viewOf(frame);
    this.ending = frame.length - endingSize;
    this.closing = crc32(frame.subarray(HEADER_SIZE - CRC_SIZE, HEADER_SIZE));
  }

  next(size: number, pieceSize: number): Uint8Array {
    const part = this.take(size);
    const crcs = this.take(CRC_SIZE * pieceCount(size, pieceSize));
    for (
      let start = 0, field = this.at - crcs.length;
      field < this.at;
      start += pieceSize, field += CRC_SIZE
    ) {
      if (crc32(part.subarray(start, start + pieceSize)) !== this.view.getUint32(field, true)) {
        refuse("checksum", "the data does not match its checksum");
      }
    }
    this.closing = crc32(crcs, this.closing);
    return part;
  }

  align(): void {
    this.padTo(aligned(this.at));
  }

  close(): void {
    const { frame } = this;
    if (aligned(this.at + this.endingSize) !== frame.length) refuseSize();
    this.padTo(this.ending);
    const found = crc32(frame.subarray(this.ending, -CRC_SIZE), this.closing);
    if (found !== this.view.getUint32(frame.length - CRC_SIZE, true)) {
      refuse("checksum", "the frame does not match its checksum");
    }
  }

  private padTo(end: number): void {
    if (!isAllZeros(this.take(end - this.at))) refuse("invalid", "padding is not zero");
  }

  private take(size: number): Uint8Array {
    if (size > this.ending - this.at) refuseSize();
    this.at += size;
    return this.frame.subarray(this.at - size, this.at);
  }
}

function refuseSize(): never {
  refuse("invalid", "the frame's size is not that of its parts");
}
