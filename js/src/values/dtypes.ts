/** What holds a tensor's elements. */
export type TypedArray =
  | Uint8Array
  | Int8Array
  | Uint16Array
  | Int16Array
  | Uint32Array
  | Int32Array
  | BigUint64Array
  | BigInt64Array
  | Float32Array
  | Float64Array;

interface ArrayType {
  new (buffer: ArrayBufferLike, start: number, length: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

// Each dtype's code, its size, and its array. JavaScript's own types come first.
const TABLE = {
  uint8: [0, 1, Uint8Array],
  int8: [1, 1, Int8Array],
  uint16: [27, 2, Uint16Array],
  int16: [2, 2, Int16Array],
  uint32: [28, 4, Uint32Array],
  int32: [3, 4, Int32Array],
  uint64: [29, 8, BigUint64Array],
  int64: [4, 8, BigInt64Array],
  float32: [6, 4, Float32Array],
  float64: [7, 8, Float64Array],
  bool: [11, 1, Uint8Array],
  complex32: [8, 4, Uint16Array],
  complex64: [9, 8, Float32Array],
  complex128: [10, 16, Float64Array],
  float16: [5, 2, Uint16Array],
  bfloat16: [15, 2, Uint16Array],
  uint2: [31, 1, Uint8Array],
  uint4: [33, 1, Uint8Array],
  int2: [38, 1, Uint8Array],
  int4: [40, 1, Uint8Array],
  float8_e5m2: [23, 1, Uint8Array],
  float8_e4m3fn: [24, 1, Uint8Array],
  float8_e5m2fnuz: [25, 1, Uint8Array],
  float8_e4m3fnuz: [26, 1, Uint8Array],
  float8_e8m0fnu: [44, 1, Uint8Array],
  float8_e3m4: [131, 1, Uint8Array],
  float8_e4m3: [132, 1, Uint8Array],
  float8_e4m3b11fnuz: [133, 1, Uint8Array],
  float4_e2m1fn_x2: [45, 1, Uint8Array],
  float4_e2m1fn: [128, 1, Uint8Array],
  float6_e2m3fn: [129, 1, Uint8Array],
  float6_e3m2fn: [130, 1, Uint8Array],
} as const;

/** The type of a tensor's elements, by the name that numpy and torch have for it. */
export type DType = keyof typeof TABLE;

export interface DTypeFacts {
  readonly name: DType;
  readonly code: number;
  readonly size: number;
  readonly array: ArrayType;
}

const ALL: DTypeFacts[] = Object.entries(TABLE).map(([name, [code, size, array]]) => {
  return { name: name as DType, code, size, array };
});
const BY_NAME = new Map(ALL.map((facts) => [facts.name, facts]));

export const BY_CODE = new Map(ALL.map((facts) => [facts.code, facts]));

/** The bits that a narrow integer uses of its byte. */
export const USED_BITS: Partial<Record<DType, number>> = { uint2: 0x3, int2: 0x3, uint4: 0xf, int4: 0xf };

/** The dtypes of an IntList but int64, in the order in which a writer tries them, each with its range. */
export const NARROW_INTS = [
  [factsOf("uint8"), 0, 2 ** 8],
  [factsOf("int8"), -(2 ** 7), 2 ** 7],
  [factsOf("uint16"), 0, 2 ** 16],
  [factsOf("int16"), -(2 ** 15), 2 ** 15],
  [factsOf("uint32"), 0, 2 ** 32],
  [factsOf("int32"), -(2 ** 31), 2 ** 31],
] as const;
export const INT64 = factsOf("int64");

const IS_LITTLE_ENDIAN = new Uint8Array(Uint16Array.of(1).buffer)[0] === 1;
if (!IS_LITTLE_ENDIAN) throw new Error("evalue-codec needs a little-endian machine");

export function factsOf(dtype: DType): DTypeFacts {
  const facts = BY_NAME.get(dtype);
  if (!facts) throw new TypeError(`there is no dtype ${JSON.stringify(dtype)}`);
  return facts;
}

/** The dtype that such an array has in JavaScript, if the format has it too. */
export function plainDTypeOf(data: ArrayBufferView): DType | undefined {
  return ALL.find((facts) => data instanceof facts.array)?.name;
}

/** A view of the bytes, or of a copy if they do not start where such an array can. */
export function typed(bytes: Uint8Array, { array }: DTypeFacts): TypedArray {
  const aligned = bytes.byteOffset % array.BYTES_PER_ELEMENT === 0 ? bytes : bytes.slice();
  return new array(aligned.buffer, aligned.byteOffset, bytes.length / array.BYTES_PER_ELEMENT);
}
