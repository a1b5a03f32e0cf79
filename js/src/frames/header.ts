import { refuse, refuseNewer } from "../errors.js";
import { viewOf } from "../values/bytes.js";
import { crc32 } from "./crc32.js";

export const MAGIC = [0x89, 0x45, 0x56, 0x46];
export const VERSION = 2;
export const HEADER_SIZE = 32;
export const CRC_SIZE = 4;
export const OFFSET_SIZE = 8;
export const BLOB_ENTRY_SIZE = 17;
export const ALIGNMENT = 64;
/** A blob has a CRC for each so many bytes. */
export const CHECKED_PIECE = 65536;
export const COMPRESSED_VALUE = 1;
export const Kind = { Record: 0, Index: 1, Metadata: 2, Pack: 3, FirstSkippable: 128 } as const;

const MUST_UNDERSTAND = 0xff;

export interface Header {
  readonly version: number;
  readonly kind: number;
  readonly flags: number;
  readonly size: number;
  readonly valueSize: number;
  readonly blobCount: number;
}

export function startsWithMagic(bytes: Uint8Array): boolean {
  return MAGIC.every((byte, at) => bytes[at] === byte);
}

/** The header at the start of `bytes`, which are fewer than its size only where the input ends. */
export function readHeader(bytes: Uint8Array): Header {
  if (MAGIC.some((byte, at) => at < bytes.length && bytes[at] !== byte)) {
    refuse("invalid", "no .ev frame starts here");
  }
  if (bytes.length < HEADER_SIZE) refuse("truncated", "the bytes end inside a frame's header");
  const view = viewOf(bytes);
  if (view.getUint32(28, true) !== crc32(bytes.subarray(0, 28))) {
    refuse("checksum", "the header does not match its checksum");
  }
  const header = {
    version: view.getUint8(4),
    kind: view.getUint8(5),
    flags: view.getUint16(6, true),
    size: sizeAt(view, 8),
    valueSize: sizeAt(view, 16),
    blobCount: view.getUint32(24, true),
  };
  check(header);
  return header;
}

/** It is rounded above 2^53, which no file reaches. */
export function sizeAt(view: DataView, at: number): number {
  return view.getUint32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);
}

/** The size of the fields that close a frame. An index has its binding and its offset there. */
export function endingSize(version: number, kind: number): number {
  if (kind !== Kind.Index) return CRC_SIZE;
  return (version > 1 ? CRC_SIZE : 0) + OFFSET_SIZE + CRC_SIZE;
}

/** What an index lists for a frame: its size, whose low bits mark what is no record. */
export function entryOf(kind: number, size: number): number {
  return size + (kind === Kind.Record ? 0 : kind === Kind.Metadata ? 1 : 2);
}

export function aligned(offset: number): number {
  return Math.ceil(offset / ALIGNMENT) * ALIGNMENT;
}

/** Even no bytes are one piece. */
export function pieceCount(size: number, pieceSize: number): number {
  return Math.max(1, Math.ceil(size / pieceSize));
}

export function refuseCompressed(): never {
  refuse(
    "unsupported",
    "the records are compressed, and this library has no zstd; `evalue convert IN OUT` expands them",
  );
}

function check({ version, kind, flags, size, valueSize, blobCount }: Header): void {
  if (version === 0) refuse("invalid", "there is no format version 0");
  if (version === VERSION && kind === Kind.Pack) refuseCompressed();
  if (!isUnderstood(version, kind, flags)) refuseNewer("an unknown version, kind or flag of a frame");
  if (version === 1 && flags !== 0) refuse("invalid", "the header's reserved bytes are not zero");
  if (size % ALIGNMENT !== 0 || valueSize >= size) refuse("invalid", "the frame's size does not fit it");
  if (kind !== Kind.Record && blobCount > 0) refuse("invalid", "only a record may have blobs");
}

function isUnderstood(version: number, kind: number, flags: number): boolean {
  if (version !== VERSION) return version === 1 && kind <= Kind.Index;
  const known = kind === Kind.Record ? COMPRESSED_VALUE : 0;
  return kind >= Kind.FirstSkippable || (kind <= Kind.Metadata && (flags & MUST_UNDERSTAND & ~known) === 0);
}
