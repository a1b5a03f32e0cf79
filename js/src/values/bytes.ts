/** A plain Uint8Array of the same memory. Node's Buffer is none: its `slice` does not copy. */
export function bytesOf(data: ArrayBufferView | ArrayBuffer): Uint8Array {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  // `new Uint8Array` would take text, or a promise that nobody awaited, as no bytes at all
  if (Object.prototype.toString.call(data) !== "[object ArrayBuffer]") {
    throw new TypeError("expected a Uint8Array or an ArrayBuffer");
  }
  return new Uint8Array(data);
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function joined(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function isAllZeros(bytes: Uint8Array): boolean {
  return bytes.every((byte) => byte === 0);
}
