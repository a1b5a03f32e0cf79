/** Options of everything that reads. Past a limit, bytes are refused with the kind "limit". */
export interface ReadOptions {
  /**
   * Keep what JavaScript's everyday types would blur, so that writing with `exact` gives the same value. Every
   * integer is a bigint, every dict is a Map, a tensor keeps its dim order, and a NaN keeps its bits.
   */
  readonly exact?: boolean;
  /** Containers inside one another. The default, and the most, is 64. */
  readonly maxDepth?: number;
  /** Items of one list or tuple. The default is 2^24. */
  readonly maxItems?: number;
  /** Entries of one dict. The default is 2^20. */
  readonly maxKeys?: number;
}

/** Options of everything that reads a file. */
export interface FileOptions extends ReadOptions {
  /** Give the whole records of a file whose writer died, or is still at work. */
  readonly allowUnfinished?: boolean;
  /** The size of one frame that comes from a stream or a server. The default is 1 GiB. */
  readonly maxRecordBytes?: number;
}

/** Options of everything that writes. */
export interface WriteOptions {
  /** Write every number as a float, and only a bigint as an integer. */
  readonly exact?: boolean;
}

export const MAX_DEPTH = 64;
export const MAX_ITEMS = 2 ** 24;
export const MAX_KEYS = 2 ** 20;
export const MAX_RECORD_BYTES = 2 ** 30;

/** A limit of NaN would allow anything, since no size is more than that. */
export function limitOf(given: number | undefined, otherwise: number): number {
  if (given === undefined) return otherwise;
  if (!(given >= 0)) throw new RangeError(`a limit must be a number that is not negative, not ${given}`);
  return given;
}
