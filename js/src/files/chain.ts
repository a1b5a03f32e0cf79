import { refuse, within } from "../errors.js";
import { crc32 } from "../frames/crc32.js";
import { decodeFrame } from "../frames/decoder.js";
import { ALIGNMENT, CRC_SIZE, type Header, Kind, endingSize, entryOf } from "../frames/header.js";
import { type FileOptions, MAX_RECORD_BYTES, limitOf } from "../options.js";
import { viewOf } from "../values/bytes.js";
import type { Dict, Value } from "../values/types.js";

const SKIPPABLE_MARK = entryOf(Kind.FirstSkippable, 0);

/** Is given a file's frames in order, and holds each index to those before it. */
export class Chain {
  /** Where the next frame starts. */
  offset = 0;
  isFinished = false;
  readonly metadata = new Map<string, Value>();
  private unlisted: number[] = [];
  private binding = 0;

  constructor(private readonly options: FileOptions) {}

  /** Verify a frame. It gives the value of a record, and otherwise `undefined`. */
  read(header: Header, frame: Uint8Array): Value | undefined {
    const record = this.here(() => {
      if (header.kind === Kind.Index) return this.checkIndex(header, frame);
      const value = decodeFrame(header, frame, this.options);
      if (header.kind === Kind.Metadata) addMetadata(this.metadata, value);
      return header.kind === Kind.Record ? value : undefined;
    });
    this.pass(header, frame.subarray(-CRC_SIZE));
    return record;
  }

  /** Go past a frame by its header and its closing CRC alone. */
  pass(header: Header, closing: Uint8Array): void {
    this.offset += header.size;
    this.isFinished = header.kind === Kind.Index;
    this.binding = this.isFinished ? 0 : crc32(closing, this.binding);
    if (this.isFinished) this.unlisted = [];
    else this.unlisted.push(entryOf(header.kind, header.size));
  }

  /** The file ends here; or with `isTorn`, after a part of a frame. */
  end(isTorn: boolean): void {
    this.isFinished &&= !isTorn;
    if (this.isFinished || this.options.allowUnfinished) return;
    const cause = isTorn ? "ends inside a frame" : "has no index at its end";
    refuse("truncated", `the file ${cause}, so it may lack records; allowUnfinished gives those that it has`);
  }

  here<T>(work: () => T): T {
    return within(() => `the frame at byte ${this.offset}`, work);
  }

  private checkIndex(header: Header, frame: Uint8Array): undefined {
    const entries = entriesOf(header, frame);
    if (entries.length !== this.unlisted.length || entries.some((entry, at) => entry !== this.unlisted[at])) {
      refuse("invalid", "an index does not list the frames before it");
    }
    const stated = viewOf(frame).getUint32(frame.length - endingSize(header.version, Kind.Index), true);
    if (header.version > 1 && stated !== this.binding) {
      refuse("checksum", "a record was swapped, repeated or replaced");
    }
  }
}

export function entriesOf(header: Header, index: Uint8Array): number[] {
  const entries = (decodeFrame(header, index, { maxItems: Infinity }) as (number | bigint)[]).map(Number);
  const isMarked = (entry: number) => entry % ALIGNMENT > 0;
  if (entries.some((entry) => entry < ALIGNMENT || (header.version === 1 && isMarked(entry)))) {
    refuse("invalid", "an index lists what is no frame");
  }
  // To pass over a pack would give the later records wrong numbers.
  if (entries.some((entry) => entry % ALIGNMENT > SKIPPABLE_MARK)) {
    refuse("unsupported", "an index lists a pack, or a frame of a newer version");
  }
  return entries;
}

export function addMetadata(metadata: Map<string, Value>, dict: Value): void {
  const entries = dict instanceof Map ? dict : Object.entries(dict as Dict);
  for (const [key, value] of entries) metadata.set(key as string, value);
}

export function requireAllowedSize(size: number, options: FileOptions): void {
  const most = limitOf(options.maxRecordBytes, MAX_RECORD_BYTES);
  if (size > most) refuse("limit", `a frame has ${size} bytes, and maxRecordBytes is ${most}`);
}
