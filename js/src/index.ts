export { decode, encode } from "./codec.js";
export { DecodeError, EncodeError, type Refusal } from "./errors.js";
export { Reader } from "./files/reader.js";
export { type Source } from "./files/sources.js";
export { StreamReader } from "./files/stream-reader.js";
export { type Contents, decodeFile, encodeFile } from "./files/whole.js";
export { type FileOptions, type ReadOptions, type WriteOptions } from "./options.js";
export { type DType, type TypedArray } from "./values/dtypes.js";
export { Tensor } from "./values/tensor.js";
export { type Dict, Named, OtherNaN, Tuple, type Value } from "./values/types.js";

/** The media type of a value or a file. */
export const MEDIA_TYPE = "application/vnd.evalue";
