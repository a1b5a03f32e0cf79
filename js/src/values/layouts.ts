// A dim order lists the axes, from the outermost in memory to the innermost.

export const MAX_RANK = 64;

export function cOrder(rank: number): number[] {
  return Array.from({ length: rank }, (_, axis) => axis);
}

export function isCOrder(order: readonly number[]): boolean {
  return order.every((axis, place) => axis === place);
}

export function countOf(shape: readonly number[]): number {
  return shape.includes(0) ? 0 : shape.reduce((count, dim) => count * dim, 1);
}

/** What the format does not allow about a layout, if anything. */
export function faultOf(
  elementSize: number,
  shape: readonly (number | bigint)[],
  order: readonly number[] | null,
): string | undefined {
  if (shape.length > MAX_RANK) return `a tensor has at most ${MAX_RANK} dims`;
  if (shape.some((dim) => dim < 0 || !Number.isInteger(Number(dim)))) return "a dim must be a count";
  if (isTooLarge(elementSize, shape)) return "the dims describe 2^63 bytes or more";
  if (order && (order.length !== shape.length || !isCOrder([...order].sort((a, b) => a - b)))) {
    return "the dim order is not a permutation of the axes";
  }
  return undefined;
}

/** Rule W3: a dim of size 1 may stand anywhere, so each goes before the first axis with a higher number. */
export function smallestOrder(shape: readonly number[], order: readonly number[] | null): number[] | null {
  if (!order || shape.includes(0)) return null;
  const units = cOrder(shape.length).filter((axis) => shape[axis] === 1);
  const smallest: number[] = [];
  for (const axis of order.filter((axis) => shape[axis] !== 1)) {
    smallest.push(...units.splice(0, units.filter((unit) => unit < axis).length), axis);
  }
  smallest.push(...units);
  return isCOrder(smallest) ? null : smallest;
}

/** A copy in C order of elements that lie in `order`. */
export function inCOrder(
  bytes: Uint8Array,
  elementSize: number,
  shape: readonly number[],
  order: readonly number[],
): Uint8Array {
  const strides = stridesOf(elementSize, shape, order);
  const axes = cOrder(shape.length).filter((axis) => shape[axis] !== 1); // these would only cost time
  const copy = new Uint8Array(bytes.length);
  let filled = 0;
  const gather = (level: number, start: number): void => {
    const axis = axes[level];
    if (axis === undefined) {
      for (let part = 0; part < elementSize; part++) copy[filled++] = bytes[start + part]!;
      return;
    }
    for (let index = 0; index < shape[axis]!; index++) gather(level + 1, start + index * strides[axis]!);
  };
  gather(0, 0);
  return copy;
}

function stridesOf(elementSize: number, shape: readonly number[], order: readonly number[]): number[] {
  const strides = shape.map(() => 0);
  let step = elementSize;
  for (const axis of [...order].reverse()) {
    strides[axis] = step;
    step *= shape[axis]!;
  }
  return strides;
}

function isTooLarge(elementSize: number, shape: readonly (number | bigint)[]): boolean {
  const roughly = shape.reduce<number>((size, dim) => size * (Number(dim) || 1), elementSize);
  if (roughly <= Number.MAX_SAFE_INTEGER) return false;
  return shape.reduce<bigint>((size, dim) => size * (BigInt(dim) || 1n), BigInt(elementSize)) >= 2n ** 63n;
}
