package evalue.codec;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/**
 * A dense tensor in a direct buffer. It is little-endian, which is the native order on Android, x86 and Arm.
 *
 * <p>The {@code as...Buffer} methods give what ExecuTorch's {@code Tensor.fromBlob} takes. That knows only C
 * order, so they copy a tensor that lies in another order, and no other. A tensor from a file is read-only, and
 * stays valid after its reader is closed.
 */
public final class TensorView {
  final Layout layout;
  private final ByteBuffer data;

  TensorView(Layout layout, ByteBuffer data) {
    this.layout = layout;
    this.data = data;
  }

  /**
   * Takes the remaining bytes of {@code data} as little-endian elements, and copies them only if it is not direct.
   * {@code dimOrder} lists the axes from outermost to innermost, or is null for C order.
   *
   * @throws IllegalArgumentException if the shape, the order and the number of bytes do not agree
   */
  public static TensorView wrap(DType dtype, ByteBuffer data, long[] shape, int[] dimOrder) {
    Layout layout = new Layout(dtype, shape.clone(), dimOrder == null ? null : dimOrder.clone());
    if (layout.size != data.remaining()) {
      throw new IllegalArgumentException(Arrays.toString(shape) + " needs " + layout.size + " bytes, not " +
                                         data.remaining());
    }
    if (data.isDirect()) return new TensorView(layout, Layout.slice(data, data.position(), data.remaining()));
    return new TensorView(layout,
                          Layout.slice(Layout.allocate(data.remaining()).put(data.duplicate()), 0, data.remaining()));
  }

  /** Copies float32 elements that are in C order. */
  public static TensorView of(float[] elements, long... shape) {
    ByteBuffer data = Layout.allocate(4 * elements.length);
    data.asFloatBuffer().put(elements);
    return wrap(DType.FLOAT32, data, shape, null);
  }

  /** Copies float64 elements that are in C order. */
  public static TensorView of(double[] elements, long... shape) {
    ByteBuffer data = Layout.allocate(8 * elements.length);
    data.asDoubleBuffer().put(elements);
    return wrap(DType.FLOAT64, data, shape, null);
  }

  /** Copies int32 elements that are in C order. */
  public static TensorView of(int[] elements, long... shape) {
    ByteBuffer data = Layout.allocate(4 * elements.length);
    data.asIntBuffer().put(elements);
    return wrap(DType.INT32, data, shape, null);
  }

  /** Copies int64 elements that are in C order. */
  public static TensorView of(long[] elements, long... shape) {
    ByteBuffer data = Layout.allocate(8 * elements.length);
    data.asLongBuffer().put(elements);
    return wrap(DType.INT64, data, shape, null);
  }

  /** The type of the elements. */
  public DType dtype() {
    return layout.dtype;
  }

  /** The logical shape, whatever the dim order. */
  public long[] shape() {
    return layout.shape.clone();
  }

  /** The number of elements. */
  public long numel() {
    return layout.size / layout.dtype.size;
  }

  /** The axes from outermost to innermost in {@link #data}. Channels-last is 0, 2, 3, 1. */
  public int[] dimOrder() {
    return layout.order.clone();
  }

  /** The bytes as they lie, in {@link #dimOrder}, with no copy. */
  public ByteBuffer data() {
    return data.duplicate().order(ByteOrder.LITTLE_ENDIAN);
  }

  /** This tensor in another dim order, or in C order for null. It is a copy only if the bytes have to move. */
  public TensorView inOrder(int[] dimOrder) {
    Layout target = new Layout(layout.dtype, layout.shape, dimOrder == null ? null : dimOrder.clone());
    boolean isSame = Arrays.equals(layout.smallestOrder(), target.smallestOrder());
    return new TensorView(target, isSame ? data : layout.reordered(data, target));
  }

  /** The bytes in C order, for any dtype. */
  public ByteBuffer asByteBuffer() {
    return inOrder(null).data();
  }

  /** The float32 elements in C order. This and the like throw IllegalStateException for another dtype. */
  public FloatBuffer asFloatBuffer() {
    return bytesOf(DType.FLOAT32).asFloatBuffer();
  }

  /** The float64 elements in C order. */
  public DoubleBuffer asDoubleBuffer() {
    return bytesOf(DType.FLOAT64).asDoubleBuffer();
  }

  /** The int32 elements in C order. */
  public IntBuffer asIntBuffer() {
    return bytesOf(DType.INT32).asIntBuffer();
  }

  /** The int64 elements in C order. */
  public LongBuffer asLongBuffer() {
    return bytesOf(DType.INT64).asLongBuffer();
  }

  /** The bits of the float16 elements, in C order. */
  public ShortBuffer asHalfBuffer() {
    return bytesOf(DType.FLOAT16).asShortBuffer();
  }

  @Override
  public String toString() {
    return layout.dtype + Arrays.toString(layout.shape);
  }

  private ByteBuffer bytesOf(DType dtype) {
    if (layout.dtype != dtype) throw new IllegalStateException("expected " + dtype + ", found " + this);
    return asByteBuffer();
  }
}
