import type { Tensor } from "./tensor.js";

/**
 * What reading gives. An integer is a number, or a bigint where a number could not hold it. A dict with text
 * keys is an object, and one with integer keys is a Map. A Uint8Array is Python's `bytes`.
 */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Tensor
  | Named
  | OtherNaN
  | Value[]
  | Dict
  | Map<string | number | bigint, Value>;

/** A dict with text keys. */
export interface Dict {
  [key: string]: Value;
}

/** An array that is a tuple in Python. Make one with `Tuple.of(1, 2)`. */
export class Tuple extends Array<Value> {}

/** A value with a name, as Python stores a set, a date or a registered class. The name runs nothing. */
export class Named {
  constructor(
    readonly name: string,
    readonly value: Value,
  ) {}
}

/** With `exact`: a NaN whose bits are not the usual ones. JavaScript may change those of a number. */
export class OtherNaN {
  constructor(readonly bits: bigint) {}
}

export const USUAL_NAN = 0x7ff8000000000000n;

export const Tag = {
  None: 0,
  Tensor: 1,
  String: 2,
  Double: 3,
  Int: 4,
  Bool: 5,
  Tuple: 6,
  BoolList: 7,
  IntList: 8,
  DoubleList: 9,
  TensorList: 10,
  List: 11,
  DictStringKey: 12,
  DictIntKey: 13,
  Bytes: 14,
  Named: 15,
  Frame: 0x89,
  BytesInBlob: 0x8e,
} as const;

export const HAS_DIM_ORDER = 1;
export const IN_BLOB = 2;
