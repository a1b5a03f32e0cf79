package evalue.codec;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A tensor's dtype, shape and dim order. */
final class Layout {
  final DType dtype;
  final long[] shape;
  final int[] order;
  final long size; // in bytes

  /** Null as the order is C order. Throws IllegalArgumentException for what the format does not allow. */
  Layout(DType dtype, long[] shape, int[] order) {
    if (shape.length > 64) throw new IllegalArgumentException("a tensor has at most 64 dims");
    this.dtype = dtype;
    this.shape = shape;
    this.order = order == null ? cOrder(shape.length) : checked(order, shape.length);
    long product = dtype.size;
    boolean isEmpty = false;
    for (long dim : shape) {
      if (dim < 0 || dim > Long.MAX_VALUE / product) {
        throw new IllegalArgumentException("a dim is negative, or the dims describe 2^63 bytes or more");
      }
      product *= Math.max(dim, 1);
      isEmpty |= dim == 0;
    }
    size = isEmpty ? 0 : product;
  }

  static int[] cOrder(int rank) {
    int[] order = new int[rank];
    for (int axis = 0; axis < rank; axis++) order[axis] = axis;
    return order;
  }

  static ByteBuffer allocate(int size) {
    return ByteBuffer.allocateDirect(size).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Its capacity is its size, which `Tensor.fromBlob` asks for. */
  static ByteBuffer slice(ByteBuffer whole, int start, int size) {
    ByteBuffer part = whole.duplicate();
    part.limit(start + size).position(start);
    return part.slice().order(ByteOrder.LITTLE_ENDIAN);
  }

  boolean isExactly(Layout other) {
    return dtype == other.dtype && Arrays.equals(shape, other.shape) && Arrays.equals(order, other.order);
  }

  /** Rule W3: a dim of size 1 may stand anywhere, so each goes before the first axis with a higher number. */
  int[] smallestOrder() {
    int[] smallest = cOrder(shape.length);
    int filled = 0, unit = 0;
    for (int place = 0; place <= order.length && size > 0; place++) {
      int axis = place < order.length ? order[place] : place;
      if (place < order.length && shape[axis] == 1) continue;
      for (; unit < axis; unit++) {
        if (shape[unit] == 1) smallest[filled++] = unit;
      }
      if (place < order.length) smallest[filled++] = axis;
    }
    return smallest;
  }

  /** A copy of `data` that lies as `target` says. */
  ByteBuffer reordered(ByteBuffer data, Layout target) {
    int[] strides = new int[shape.length], index = new int[shape.length];
    for (int place = shape.length - 1, step = dtype.size; place >= 0; step *= (int) shape[order[place--]]) {
      strides[order[place]] = step;
    }
    ByteBuffer copy = allocate((int) size);
    for (int to = 0, from = 0; to < size; ) {
      for (int part = 0; part < dtype.size; part++) copy.put(to++, data.get(from + part));
      for (int place = shape.length - 1; place >= 0; place--) { // as an odometer counts
        int axis = target.order[place];
        from += strides[axis];
        if (++index[axis] < shape[axis]) break;
        from -= strides[axis] * index[axis];
        index[axis] = 0;
      }
    }
    return copy;
  }

  private static int[] checked(int[] order, int rank) {
    int[] sorted = order.clone();
    Arrays.sort(sorted);
    if (Arrays.equals(sorted, cOrder(rank))) return order;
    throw new IllegalArgumentException("the dim order is not a permutation of the axes");
  }
}
