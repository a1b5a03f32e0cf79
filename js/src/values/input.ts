import { refuse } from "../errors.js";
import { viewOf } from "./bytes.js";
import { decodeKey, decodeText } from "./text.js";
import { OtherNaN, USUAL_NAN } from "./types.js";

const LONGEST_UVAR = 9;

/** Reads the format's building blocks, and never past the end. */
export class Input {
  at = 0;
  private readonly view: DataView;

  constructor(readonly bytes: Uint8Array) {
    this.view = viewOf(bytes);
  }

  /** Go past so many bytes, and say where they start. */
  skip(size: number): number {
    const start = this.at;
    if (size > this.bytes.length - start) refuse("truncated", "the bytes end before the value does");
    this.at += size;
    return start;
  }

  take(size: number): Uint8Array {
    return this.bytes.subarray(this.skip(size), this.at);
  }

  byte(): number {
    return this.bytes[this.skip(1)]!;
  }

  bool(): boolean {
    const byte = this.byte();
    if (byte > 1) refuse("invalid", "a bool must be 0 or 1");
    return byte === 1;
  }

  /** It is rounded above 2^53, which no count of bytes in memory reaches. */
  uvar(): number {
    let number = 0;
    for (let place = 0, weight = 1; place < LONGEST_UVAR; place++, weight *= 128) {
      const byte = this.byte();
      if (byte === 0 && place > 0) break;
      number += (byte & 0x7f) * weight;
      if (byte < 0x80) return number;
    }
    refuse("invalid", "a count is not a number below 2^63 in its shortest form");
  }

  exactUvar(): number | bigint {
    const start = this.at;
    const number = this.uvar();
    if (number <= Number.MAX_SAFE_INTEGER) return number;
    const digits = this.bytes.subarray(start, this.at);
    return digits.reduceRight((sum, byte) => sum * 128n + BigInt(byte & 0x7f), 0n);
  }

  int(): number | bigint {
    const start = this.skip(8);
    const low = this.view.getInt32(start, true);
    const high = this.view.getInt32(start + 4, true);
    if (high === low >> 31) return low; // which the engine keeps as a small integer
    const number = high * 2 ** 32 + (low >>> 0);
    return Number.isSafeInteger(number) ? number : this.view.getBigInt64(start, true);
  }

  double(): number {
    return this.view.getFloat64(this.skip(8), true);
  }

  exactDouble(): number | OtherNaN {
    const number = this.double();
    const bits = Number.isNaN(number) ? this.view.getBigUint64(this.at - 8, true) : USUAL_NAN;
    return bits === USUAL_NAN ? number : new OtherNaN(bits);
  }

  /** So many integers of 1, 2 or 4 bytes. */
  narrowInts(count: number, size: number, isSigned: boolean): number[] {
    const { view } = this;
    const start = this.skip(count * size);
    const items = new Array<number>(count);
    for (let index = 0, at = start; index < count; index++, at += size) {
      if (size === 1) items[index] = isSigned ? view.getInt8(at) : view.getUint8(at);
      else if (size === 2) items[index] = isSigned ? view.getInt16(at, true) : view.getUint16(at, true);
      else items[index] = isSigned ? view.getInt32(at, true) : view.getUint32(at, true);
    }
    return items;
  }

  doubles(count: number): number[] {
    const start = this.skip(count * 8);
    const items = new Array<number>(count);
    for (let index = 0; index < count; index++) items[index] = this.view.getFloat64(start + 8 * index, true);
    return items;
  }

  text(): string {
    const size = this.uvar();
    return decodeText(this.bytes, this.skip(size), size);
  }

  key(): string {
    const size = this.uvar();
    return decodeKey(this.bytes, this.skip(size), size);
  }
}
