import type { FileOptions } from "../options.js";
import type { Value } from "../values/types.js";
import { type Catalog, catalogOf, readListed } from "./catalog.js";
import { type Place, type Source, chunksFrom, sourceAt } from "./sources.js";
import { StreamReader } from "./stream-reader.js";

/**
 * Reads any record of a file, and fetches no other. Each is verified.
 *
 * @example
 * const reader = await Reader.open("https://example.com/embeddings.ev");
 * const last = await reader.get(reader.length - 1);
 */
export class Reader implements AsyncIterable<Value> {
  private constructor(
    private readonly source: Source,
    private readonly catalog: Catalog,
    private readonly options: FileOptions,
  ) {}

  /**
   * Open a URL whose server has ranges, a Blob or File, bytes, or a Source. `request` goes to each `fetch`.
   *
   * @throws DecodeError
   */
  static async open(
    place: Place,
    options: FileOptions & { readonly request?: RequestInit } = {},
  ): Promise<Reader> {
    const source = await sourceAt(place, options.request ?? {});
    return new Reader(source, await catalogOf(source, options), options);
  }

  /** The number of records. */
  get length(): number {
    return this.catalog.records.length;
  }

  /** What the file's writers said about it. */
  get metadata(): Map<string, Value> {
    return this.catalog.metadata;
  }

  /** It is false only with `allowUnfinished`. */
  get isFinished(): boolean {
    return this.catalog.isFinished;
  }

  /**
   * One record, counted from 0.
   *
   * @throws RangeError if there is no such record.
   * @throws DecodeError
   */
  async get(number: number): Promise<Value> {
    const listed = Number.isInteger(number) ? this.catalog.records[number] : undefined;
    if (!listed)
      throw new RangeError(`the file has ${this.length} records, and none with the number ${number}`);
    return readListed(this.source, listed, this.options);
  }

  /** All the records, in large reads. This also finds one that was swapped or replaced. */
  [Symbol.asyncIterator](): AsyncIterator<Value> {
    return new StreamReader(chunksFrom(this.source, 0), this.options)[Symbol.asyncIterator]();
  }
}
