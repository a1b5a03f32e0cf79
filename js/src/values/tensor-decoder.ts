import { refuse, refuseNewer } from "../errors.js";
import { isAllZeros } from "./bytes.js";
import { BY_CODE, type DTypeFacts, typed } from "./dtypes.js";
import type { Input } from "./input.js";
import { cOrder, countOf, faultOf } from "./layouts.js";
import { Tensor } from "./tensor.js";
import { HAS_DIM_ORDER, IN_BLOB } from "./types.js";

interface Layout {
  readonly facts: DTypeFacts;
  readonly shape: (number | bigint)[];
  readonly order: number[] | null;
}

/** Reads what may lie in a blob: tensors, and large bytes. */
export class TensorDecoder {
  /** What each blob so far has given, and the layout that it was asked for; or null for bytes. */
  private readonly used: ({ tensor: Tensor; layout: string } | null)[] = [];

  constructor(
    private readonly input: Input,
    private readonly blobs: readonly Uint8Array[],
    private readonly exact: boolean,
  ) {}

  tensor(): Tensor {
    const { input } = this;
    const facts = BY_CODE.get(input.byte()) ?? refuseNewer("an unknown dtype");
    const flags = input.byte();
    if (flags > (HAS_DIM_ORDER | IN_BLOB)) refuseNewer("unknown tensor flags");
    const layout = this.layout(facts, (flags & HAS_DIM_ORDER) !== 0);
    const size = countOf(layout.shape.map(Number)) * facts.size;
    if (flags & IN_BLOB) return this.tensorInBlob(layout, size, input.uvar());
    const padding = (facts.size - (input.at % facts.size)) % facts.size;
    if (!isAllZeros(input.take(padding))) refuse("invalid", "padding is not zero");
    return this.tensorOf(input.take(size), layout);
  }

  bytesInBlob(): Uint8Array {
    const size = this.input.uvar();
    const number = this.input.uvar();
    const blob = this.blob(size, number);
    if (number < this.used.length) refuse("invalid", "a blob of bytes is used twice");
    this.used.push(null);
    return blob;
  }

  requireAllBlobsUsed(): void {
    if (this.used.length < this.blobs.length) refuse("invalid", "nothing uses one of the blobs");
  }

  private layout(facts: DTypeFacts, hasOrder: boolean): Layout {
    const rank = this.input.byte();
    const dims: (number | bigint)[] = [];
    while (dims.length < rank) dims.push(this.input.exactUvar());
    const order = hasOrder ? Array.from(this.input.take(rank)) : null;
    const fault = faultOf(facts.size, dims, order);
    if (fault) refuse("invalid", fault);
    return { facts, shape: dims, order };
  }

  private tensorOf(bytes: Uint8Array, { facts, shape, order }: Layout): Tensor {
    const tensor = new Tensor(typed(bytes, facts), shape, { dtype: facts.name, order });
    if (tensor.exactShape && !this.exact) refuse("limit", "an empty tensor has a dim of 2^53 or more");
    return this.exact ? tensor : tensor.inCOrder();
  }

  private tensorInBlob(layout: Layout, size: number, number: number): Tensor {
    const blob = this.blob(size, number);
    const asked = [layout.facts.code, layout.shape, layout.order ?? cOrder(layout.shape.length)].join(";");
    if (number === this.used.length) this.used.push({ tensor: this.tensorOf(blob, layout), layout: asked });
    const first = this.used[number] ?? refuse("invalid", "a blob of bytes is used twice");
    if (first.layout !== asked) refuse("invalid", "references to a blob differ in dtype, dims or order");
    return first.tensor;
  }

  private blob(size: number, number: number): Uint8Array {
    const blob = this.blobs[number] ?? refuse("invalid", "the value refers to a blob that is not there");
    if (number > this.used.length) refuse("invalid", "a blob is used before an earlier one");
    if (size !== blob.length) refuse("invalid", "a blob does not have the size that its reference says");
    return blob;
  }
}
