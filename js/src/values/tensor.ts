import { bytesOf } from "./bytes.js";
import { type DType, type TypedArray, factsOf, plainDTypeOf, typed } from "./dtypes.js";
import { countOf, faultOf, inCOrder, smallestOrder } from "./layouts.js";

/** A typed array with a shape. It is a numpy array or a torch tensor in Python. */
export class Tensor {
  /**
   * The elements. int64 is a BigInt64Array, a bool is a byte, and a complex number is two floats. A dtype that
   * JavaScript lacks, such as bfloat16, is its bits: see `toFloat32Array`.
   */
  readonly data: TypedArray;
  readonly shape: readonly number[];
  /** Only with `exact`, for an empty tensor with a dim of 2^53 or more, which `shape` may round. */
  declare readonly exactShape?: readonly bigint[];
  readonly dtype: DType;
  /** The axes, from the outermost in `data` to the innermost; or null for C order, where the last is innermost. */
  readonly order: readonly number[] | null;

  /**
   * The array is not copied. By default the shape has one dim, and the dtype is that of the array.
   *
   * @throws TypeError if it is not the dtype's kind of array.
   * @throws RangeError if the shape does not fit it.
   */
  constructor(
    given: TypedArray | Uint8ClampedArray,
    shape?: readonly (number | bigint)[],
    options: { readonly dtype?: DType; readonly order?: readonly number[] | null } = {},
  ) {
    const data = given instanceof Uint8ClampedArray ? bytesOf(given) : given; // as a canvas has its pixels
    const { name, size, array } = factsOf(options.dtype ?? plainDTypeOf(data) ?? "float32");
    if (!(data instanceof array)) throw new TypeError(`the data of a ${name} tensor must be a ${array.name}`);
    this.data = data;
    this.shape = shape?.map(Number) ?? [data.byteLength / size];
    this.dtype = name;
    this.order = options.order ? [...options.order] : null;
    const fault = faultOf(size, shape ?? this.shape, this.order);
    if (fault) throw new RangeError(fault);
    if (shape?.some((dim) => dim > Number.MAX_SAFE_INTEGER)) this.exactShape = shape.map(BigInt);
    if (countOf(this.shape) * size !== data.byteLength) {
      throw new RangeError(
        `${data.byteLength / size} elements do not have the shape [${this.shape.join(", ")}]`,
      );
    }
  }

  /** The same tensor in C order. Its data is copied only if it lies otherwise. */
  inCOrder(): Tensor {
    if (!this.order) return this;
    const facts = factsOf(this.dtype);
    const order = smallestOrder(this.shape, this.order);
    const data = order
      ? typed(inCOrder(bytesOf(this.data), facts.size, this.shape, order), facts)
      : this.data;
    return new Tensor(data, this.exactShape ?? this.shape, { dtype: this.dtype });
  }

  /**
   * The numbers of a float16, bfloat16 or float32 tensor, in C order.
   *
   * @throws TypeError for any other dtype.
   */
  toFloat32Array(): Float32Array {
    const { data, dtype } = this.inCOrder();
    if (dtype === "float32") return data as Float32Array;
    if (dtype === "float16") return Float32Array.from(data as Uint16Array, fromFloat16);
    if (dtype !== "bfloat16") throw new TypeError(`toFloat32Array does not take ${dtype}`);
    return new Float32Array(Uint32Array.from(data as Uint16Array, (bits) => bits << 16).buffer);
  }
}

function fromFloat16(bits: number): number {
  const sign = bits >> 15 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  if (exponent === 0x1f) return fraction ? NaN : sign * Infinity;
  if (exponent === 0) return sign * fraction * 2 ** -24;
  return sign * (0x400 + fraction) * 2 ** (exponent - 25);
}
