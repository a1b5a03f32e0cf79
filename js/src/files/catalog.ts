import { DecodeError, refuse, within } from "../errors.js";
import { decodeFrame } from "../frames/decoder.js";
import { ALIGNMENT, CRC_SIZE, HEADER_SIZE, Kind, OFFSET_SIZE } from "../frames/header.js";
import { type Header, entryOf, readHeader, sizeAt } from "../frames/header.js";
import type { FileOptions } from "../options.js";
import { viewOf } from "../values/bytes.js";
import type { Value } from "../values/types.js";
import { Chain, addMetadata, entriesOf, requireAllowedSize } from "./chain.js";
import { type Source, chunksFrom, readExactly } from "./sources.js";
import { areAllZeros, headerUnlessTorn } from "./tails.js";

/** Where a frame starts, and what an index has for it. */
export interface Listed {
  readonly start: number;
  readonly entry: number;
}

/** What is known of a file before any record is read. */
export interface Catalog {
  readonly records: Listed[];
  readonly metadata: Map<string, Value>;
  readonly isFinished: boolean;
}

const METADATA_MARK = entryOf(Kind.Metadata, 0);

/** By the indexes if they can be trusted, and otherwise by the chain, which names any fault: rule L4. */
export async function catalogOf(source: Source, options: FileOptions): Promise<Catalog> {
  try {
    return await byIndexes(source, options);
  } catch (error) {
    if (error instanceof DecodeError) return byChain(source, options);
    throw error;
  }
}

/** The value of a frame, which must be of the listed kind and size. */
export async function readListed(
  source: Source,
  { start, entry }: Listed,
  options: FileOptions,
): Promise<Value> {
  const frame = await frameAt(source, start, sizeOf(entry), options);
  return within(
    () => `the frame at byte ${start}`,
    () => {
      const header = readHeader(frame);
      if (header.kind === Kind.Index || entryOf(header.kind, header.size) !== entry) {
        refuse("invalid", "it is not what the index says");
      }
      return decodeFrame(header, frame, options);
    },
  );
}

async function byIndexes(source: Source, options: FileOptions): Promise<Catalog> {
  const frames: Listed[] = [];
  let end = source.size;
  do {
    const index = await indexThatEndsAt(source, end, options);
    end = index.start;
    for (const entry of index.entries.reverse()) {
      end -= sizeOf(entry);
      frames.push({ start: end, entry });
    }
  } while (end !== 0);
  frames.reverse();
  const metadata = new Map<string, Value>();
  for (const frame of frames.filter(({ entry }) => entry % ALIGNMENT === METADATA_MARK)) {
    addMetadata(metadata, await readListed(source, frame, options));
  }
  return { records: frames.filter(({ entry }) => entry % ALIGNMENT === 0), metadata, isFinished: true };
}

async function indexThatEndsAt(source: Source, end: number, options: FileOptions) {
  if (end < ALIGNMENT) refuse("invalid", "no index ends here");
  const start = sizeAt(viewOf(await readExactly(source, end - OFFSET_SIZE - CRC_SIZE, end)), 0);
  if (start > end - ALIGNMENT) refuse("invalid", "no index ends here");
  const header = readHeader(await readExactly(source, start, start + HEADER_SIZE));
  if (header.kind !== Kind.Index || header.size !== end - start) refuse("invalid", "no index ends here");
  return { start, entries: entriesOf(header, await frameAt(source, start, header.size, options)) };
}

async function byChain(source: Source, options: FileOptions): Promise<Catalog> {
  const chain = new Chain(options);
  const records = [];
  for (let header; (header = await nextHeader(source, chain));) {
    const start = chain.offset;
    if (header.kind === Kind.Record) {
      records.push({ start, entry: header.size });
      chain.pass(header, await readExactly(source, start + header.size - CRC_SIZE, start + header.size));
    } else {
      chain.read(header, await frameAt(source, start, header.size, options));
    }
  }
  chain.end(chain.offset < source.size);
  return { records, metadata: chain.metadata, isFinished: chain.isFinished };
}

/** It gives `undefined` at the end of the file, and at a torn tail. */
async function nextHeader(source: Source, chain: Chain): Promise<Header | undefined> {
  const start = chain.offset;
  if (start === source.size) return undefined;
  const bytes = await readExactly(source, start, Math.min(start + HEADER_SIZE, source.size));
  if (bytes[0] === 0 && (await areAllZeros(chunksFrom(source, start)))) return undefined;
  const header = chain.here(() => headerUnlessTorn(bytes));
  return header && header.size <= source.size - start ? header : undefined;
}

function frameAt(source: Source, start: number, size: number, options: FileOptions): Promise<Uint8Array> {
  requireAllowedSize(size, options);
  return readExactly(source, start, start + size);
}

function sizeOf(entry: number): number {
  return entry - (entry % ALIGNMENT);
}
