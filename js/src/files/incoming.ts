import { bytesOf, joined } from "../values/bytes.js";

/** A response's body, a Blob's stream, or one of Node's streams. */
export type Stream = ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;

/** Cuts what comes from a stream into pieces of the sizes that are asked for. */
export class Incoming {
  private readonly chunks: AsyncGenerator<Uint8Array>;
  private rest: Uint8Array = new Uint8Array();

  constructor(stream: Stream) {
    this.chunks = chunksOf(stream);
  }

  /** So many bytes after `start`, or fewer at the end. A size is only a claim, so nothing is allocated for it. */
  async take(size: number, start: Uint8Array = new Uint8Array()): Promise<Uint8Array> {
    const parts = [start];
    let missing = size;
    while (missing > 0 && (await this.hasMore())) {
      const part = this.rest.subarray(0, missing);
      this.rest = this.rest.subarray(part.length);
      missing -= part.length;
      parts.push(part);
    }
    return joined(parts); // which is aligned, and keeps no other record's memory alive
  }

  async *remainder(): AsyncGenerator<Uint8Array> {
    while (await this.hasMore()) yield await this.take(this.rest.length);
  }

  async close(): Promise<void> {
    await this.chunks.return(undefined);
  }

  private async hasMore(): Promise<boolean> {
    while (this.rest.length === 0) {
      const next = await this.chunks.next();
      if (next.done) return false;
      this.rest = bytesOf(next.value);
    }
    return true;
  }
}

/** Not every browser can iterate over a ReadableStream. */
async function* chunksOf(stream: Stream): AsyncGenerator<Uint8Array> {
  if (!("getReader" in stream)) return yield* stream;
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel();
  }
}
