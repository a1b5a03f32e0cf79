import { EncodeError } from "../errors.js";
import { bytesOf } from "./bytes.js";
import { type TypedArray, USED_BITS, factsOf } from "./dtypes.js";
import { countOf, smallestOrder } from "./layouts.js";
import type { Output } from "./output.js";
import { Tensor } from "./tensor.js";
import { HAS_DIM_ORDER, IN_BLOB, Tag } from "./types.js";

const SMALLEST_BLOB = 4096;

/** Writes what may lie in a blob: tensors, and bytes. */
export class TensorEncoder {
  private readonly numbers = new Map<Tensor | TypedArray, number>();

  /** It adds to `blobs`. A bare value has none. */
  constructor(
    private readonly output: Output,
    private readonly blobs?: Uint8Array[],
  ) {}

  tensor(given: Tensor | TypedArray): void {
    const { output } = this;
    const tensor = given instanceof Tensor ? given : new Tensor(given);
    const { code, size } = factsOf(tensor.dtype);
    if (tensor.data.byteLength !== countOf(tensor.shape) * size) {
      throw new EncodeError("a tensor's buffer was transferred or resized");
    }
    const order = smallestOrder(tensor.shape, tensor.order);
    const blobs = this.blobsFor(tensor.data);
    output.put([code, (order ? HAS_DIM_ORDER : 0) | (blobs ? IN_BLOB : 0), tensor.shape.length]);
    if (tensor.exactShape) for (const dim of tensor.exactShape) output.bigUvar(dim);
    else for (const dim of tensor.shape) output.uvar(dim);
    output.put(order ?? []);
    if (blobs) {
      if (!this.numbers.has(given)) this.numbers.set(given, blobs.push(storedBytes(tensor)) - 1);
      output.uvar(this.numbers.get(given)!);
    } else {
      output.add((size - (output.size % size)) % size);
      output.put(storedBytes(tensor));
    }
  }

  /** With its tag, which says where they lie. */
  taggedBytes(bytes: Uint8Array): void {
    const blobs = this.blobsFor(bytes);
    this.output.byte(blobs ? Tag.BytesInBlob : Tag.Bytes);
    this.output.uvar(bytes.length);
    if (blobs) this.output.uvar(blobs.push(bytes) - 1);
    else this.output.put(bytes);
  }

  private blobsFor(data: TypedArray): Uint8Array[] | undefined {
    return data.byteLength >= SMALLEST_BLOB ? this.blobs : undefined;
  }
}

function storedBytes({ data, dtype }: Tensor): Uint8Array {
  const used = USED_BITS[dtype];
  return used ? bytesOf(data).map((byte) => byte & used) : bytesOf(data);
}
