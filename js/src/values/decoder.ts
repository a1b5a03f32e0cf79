import { placed, refuse, refuseNewer } from "../errors.js";
import { MAX_DEPTH, MAX_ITEMS, MAX_KEYS, type ReadOptions, limitOf } from "../options.js";
import { INT64, NARROW_INTS } from "./dtypes.js";
import { Input } from "./input.js";
import { TensorDecoder } from "./tensor-decoder.js";
import { type Dict, Named, Tag, Tuple, type Value } from "./types.js";

/** `blobs` are those of the value's frame, if it has one. */
export function decodeValue(bytes: Uint8Array, options: ReadOptions, blobs?: readonly Uint8Array[]): Value {
  const input = new Input(bytes);
  try {
    return new Decoder(input, options, blobs).whole();
  } catch (error) {
    throw placed(error, `near byte ${input.at} of the value`);
  }
}

class Decoder {
  private tensorDecoder: TensorDecoder | undefined;
  private readonly exact: boolean;
  private readonly maxItems: number;
  private readonly maxKeys: number;
  private readonly maxDepth: number;

  constructor(
    private readonly input: Input,
    options: ReadOptions,
    private readonly blobs?: readonly Uint8Array[],
  ) {
    this.exact = options.exact ?? false;
    this.maxItems = limitOf(options.maxItems, MAX_ITEMS);
    this.maxKeys = limitOf(options.maxKeys, MAX_KEYS);
    this.maxDepth = Math.min(limitOf(options.maxDepth, MAX_DEPTH), MAX_DEPTH);
  }

  /** Most small values need none. */
  private get tensors(): TensorDecoder {
    return (this.tensorDecoder ??= new TensorDecoder(this.input, this.blobs ?? [], this.exact));
  }

  whole(): Value {
    const value = this.value(0);
    if (this.input.at < this.input.bytes.length) refuse("invalid", "bytes are left over after the value");
    if (this.blobs) this.tensors.requireAllBlobsUsed();
    return value;
  }

  private value(depth: number): Value {
    const { input } = this;
    const tag = input.byte();
    switch (tag) {
      case Tag.None:
        return null;
      case Tag.String:
        return input.text();
      case Tag.Int:
        return this.int();
      case Tag.Double:
        return this.exact ? input.exactDouble() : input.double();
      case Tag.Bool:
        return input.bool();
      case Tag.DictStringKey:
        return this.exact ? this.map(() => input.key(), this.inside(depth)) : this.dict(this.inside(depth));
      case Tag.List:
        return this.items([], this.inside(depth));
      case Tag.IntList:
        return this.ints();
      case Tag.DoubleList:
        return this.exact ? this.each(() => input.exactDouble()) : input.doubles(this.itemCount());
      default:
        return this.rarerValue(tag, depth);
    }
  }

  private rarerValue(tag: number, depth: number): Value {
    const { input, tensors } = this;
    switch (tag) {
      case Tag.Tensor:
        return tensors.tensor();
      case Tag.Tuple:
        return this.items(new Tuple(), this.inside(depth));
      case Tag.BoolList:
        return this.each(() => input.bool());
      case Tag.TensorList:
        return this.each(() => tensors.tensor());
      case Tag.DictIntKey:
        return this.map(() => this.int(), this.inside(depth));
      case Tag.Bytes:
        return input.take(input.uvar());
      case Tag.Named:
        return new Named(input.text(), this.value(this.inside(depth)));
      case Tag.Frame:
        return refuse("invalid", "0x89 starts a frame, and is no tag");
      default:
        return tag === Tag.BytesInBlob && this.blobs ? tensors.bytesInBlob() : refuseNewer("an unknown tag");
    }
  }

  private inside(depth: number): number {
    if (depth >= this.maxDepth) refuse("limit", `containers are nested more than ${this.maxDepth} deep`);
    return depth + 1;
  }

  private itemCount(): number {
    return this.count(this.maxItems, "maxItems");
  }

  /** Whatever is counted takes at least a byte. */
  private count(most: number, option: string): number {
    const count = this.input.uvar();
    if (count > this.input.bytes.length - this.input.at)
      refuse("truncated", "the bytes end before the value does");
    if (count > most) refuse("limit", `a container has ${count} entries, and ${option} is ${most}`);
    return count;
  }

  private int(): number | bigint {
    const number = this.input.int();
    return this.exact ? BigInt(number) : number;
  }

  private ints(): Value[] {
    const count = this.itemCount();
    const code = this.input.byte();
    if (code === INT64.code) return this.each(() => this.int(), count);
    const found = NARROW_INTS.find(([facts]) => facts.code === code);
    const [facts, least] = found ?? refuse("invalid", "an IntList cannot have this dtype");
    const items = this.input.narrowInts(count, facts.size, least < 0);
    return this.exact ? items.map(BigInt) : items;
  }

  private each(read: () => Value, count = this.itemCount()): Value[] {
    const items = [];
    while (items.length < count) items.push(read());
    return items;
  }

  /** A count is only a claim, so the array grows as the items come. */
  private items(items: Value[], depth: number): Value[] {
    for (let left = this.itemCount(); left > 0; left--) items.push(this.value(depth));
    return items;
  }

  private dict(depth: number): Dict {
    const dict: Dict = {};
    for (let left = this.count(this.maxKeys, "maxKeys"); left > 0; left--) {
      const key = this.input.key();
      const value = this.value(depth);
      if (key in dict) shadow(dict, key, value);
      else dict[key] = value;
    }
    return dict;
  }

  private map(readKey: () => string | number | bigint, depth: number): Value {
    const map = new Map<string | number | bigint, Value>();
    const count = this.count(this.maxKeys, "maxKeys");
    for (let done = 0; done < count; done++) {
      map.set(readKey(), this.value(depth));
      if (map.size === done) refuse("invalid", "a key is repeated");
    }
    return map;
  }
}

/** For a key that objects inherit. To assign to `__proto__` would change the prototype, and store nothing. */
function shadow(dict: Dict, key: string, value: Value): void {
  if (Object.hasOwn(dict, key)) refuse("invalid", "a key is repeated");
  Object.defineProperty(dict, key, { value, enumerable: true, writable: true, configurable: true });
}
