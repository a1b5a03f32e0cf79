import { HEADER_SIZE } from "../frames/header.js";
import type { FileOptions } from "../options.js";
import { isAllZeros } from "../values/bytes.js";
import type { Value } from "../values/types.js";
import { Chain, requireAllowedSize } from "./chain.js";
import { Incoming, type Stream } from "./incoming.js";
import { areAllZeros, headerUnlessTorn } from "./tails.js";

/**
 * Gives a file's records as they arrive, each verified, and holds one at a time. A stream that is cut off is a
 * DecodeError after its last whole record. Leaving the loop cancels the stream.
 *
 * @example
 * for await (const record of new StreamReader(response.body)) console.log(record);
 */
export class StreamReader implements AsyncIterable<Value> {
  private readonly chain: Chain;
  private readonly incoming: Incoming;
  private hasStarted = false;

  constructor(
    stream: Stream,
    private readonly options: FileOptions = {},
  ) {
    this.chain = new Chain(options);
    this.incoming = new Incoming(stream);
  }

  /** The metadata so far. A writer puts it before its records. */
  get metadata(): Map<string, Value> {
    return this.chain.metadata;
  }

  /** Whether what has come so far ends with an index. */
  get isFinished(): boolean {
    return this.chain.isFinished;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Value> {
    if (this.hasStarted) throw new TypeError("a stream can be read only once");
    this.hasStarted = true;
    try {
      yield* this.records();
    } finally {
      await this.incoming.close();
    }
  }

  private async *records(): AsyncGenerator<Value> {
    const { chain, incoming } = this;
    for (;;) {
      const start = await incoming.take(HEADER_SIZE);
      if (isAllZeros(start) && (await areAllZeros(incoming.remainder()))) return chain.end(start.length > 0);
      const header = chain.here(() => headerUnlessTorn(start));
      if (!header) return chain.end(true);
      requireAllowedSize(header.size, this.options);
      const frame = await incoming.take(header.size - HEADER_SIZE, start);
      if (frame.length < header.size) return chain.end(true);
      const record = chain.read(header, frame);
      if (record !== undefined) yield record;
    }
  }
}
