import { EncodeError } from "../errors.js";
import { viewOf } from "./bytes.js";
import { encodeText } from "./text.js";
import { OtherNaN, USUAL_NAN } from "./types.js";

const ONE_BYTE_COUNTS = 0x80;

/** Writes the format's building blocks into memory that grows. */
export class Output {
  size = 0;
  private bytes = new Uint8Array(256);
  private view = viewOf(this.bytes);

  /** Its buffer is no larger than itself, so nothing else is sent by one who sends the buffer. */
  finish(): Uint8Array<ArrayBuffer> {
    return this.size === this.bytes.length ? this.bytes : this.bytes.slice(0, this.size);
  }

  /** Add so many zero bytes, and say where they start. */
  add(count: number): number {
    const start = this.size;
    this.size += count;
    if (this.size > this.bytes.length) {
      const larger = new Uint8Array(Math.max(this.size, 2 * this.bytes.length));
      larger.set(this.bytes);
      this.bytes = larger;
      this.view = viewOf(larger);
    }
    return start;
  }

  put(bytes: ArrayLike<number>): void {
    const start = this.add(bytes.length);
    this.bytes.set(bytes, start);
  }

  byte(byte: number): void {
    const start = this.add(1);
    this.bytes[start] = byte;
  }

  uvar(number: number): void {
    let rest = number;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.byte(0x80 + (rest % 0x80));
    this.byte(rest);
  }

  bigUvar(number: bigint): void {
    let rest = number;
    for (; rest >= 0x80n; rest >>= 7n) this.byte(0x80 + Number(rest % 0x80n));
    this.byte(Number(rest));
  }

  /** An integer that fits so many bytes, which are fewer than 8. */
  narrowInt(number: number, size: number): void {
    for (let place = 0; place < size; place++) this.byte(number >> (8 * place));
  }

  int(number: number | bigint): void {
    const exact = BigInt(number);
    if (BigInt.asIntN(64, exact) !== exact) throw new EncodeError("an integer is outside int64");
    const start = this.add(8);
    this.view.setBigInt64(start, exact, true);
  }

  double(number: number | OtherNaN): void {
    const start = this.add(8);
    if (number instanceof OtherNaN) this.view.setBigUint64(start, number.bits, true);
    else if (Number.isNaN(number)) this.view.setBigUint64(start, USUAL_NAN, true);
    else this.view.setFloat64(start, number, true);
  }

  text(text: string): void {
    if (text.length < ONE_BYTE_COUNTS && isAscii(text)) {
      this.byte(text.length);
      for (let at = 0; at < text.length; at++) this.byte(text.charCodeAt(at));
      return;
    }
    const bytes = encodeText(text);
    this.uvar(bytes.length);
    this.put(bytes);
  }
}

function isAscii(text: string): boolean {
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) > 0x7f) return false;
  }
  return true;
}
