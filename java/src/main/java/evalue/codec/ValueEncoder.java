package evalue.codec;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Encodes one value, with the choices that the specification gives to writers. */
final class ValueEncoder {
  private static final int BLOB_THRESHOLD = 4096;

  /** A large tensor's bytes, or large Bytes. */
  static final class Blob {
    final ByteBuffer data;
    final DType dtype;

    Blob(ByteBuffer data, DType dtype) {
      this.data = data;
      this.dtype = dtype;
    }
  }

  /** In order of first use. */
  final List<Blob> blobs = new ArrayList<>();

  private final Map<TensorView, Integer> blobNumbers = new LinkedHashMap<>(); // one object is one blob
  private final ByteArrayOutputStream out = new ByteArrayOutputStream();
  private final byte[] digits = new byte[8];
  private final boolean isInFrame;

  ValueEncoder(boolean isInFrame) {
    this.isInFrame = isInFrame;
  }

  byte[] encode(EValue value) {
    value(value, 0);
    return out.toByteArray();
  }

  /** Fills the start of `piece` with the next bytes of `data`, without their unused bits, and returns the count. */
  static int nextPiece(ByteBuffer data, DType dtype, byte[] piece) {
    int count = Math.min(piece.length, data.remaining()), mask = dtype.mask();
    data.get(piece, 0, count);
    for (int at = 0; mask != 0xFF && at < count; at++) piece[at] &= (byte) mask;
    return count;
  }

  private void value(EValue value, int depth) {
    if (depth == Tag.MAX_DEPTH && value.tag().nests()) {
      throw new IllegalArgumentException("containers are nested more than 64 deep, or the value contains itself");
    }
    if (isInFrame && value.tag() == Tag.BYTES && value.toByteString().length >= BLOB_THRESHOLD) {
      bytesInBlob(value.toByteString());
      return;
    }
    out.write(value.tag().ordinal());
    switch (value.tag()) {
      case NONE: break;
      case TENSOR: tensor(value.toTensor()); break;
      case STRING: text(value.toStr()); break;
      case DOUBLE: number(Double.doubleToRawLongBits(value.toDouble()), 8); break;
      case INT: number(value.toLong(), 8); break;
      case BOOL: out.write(value.toBool() ? 1 : 0); break;
      case BOOL_LIST: bools(value.toBoolList()); break;
      case INT_LIST: ints(value.toLongList()); break;
      case DOUBLE_LIST: doubles(value.toDoubleList()); break;
      case TENSOR_LIST: tensors(value.toTensorList()); break;
      case TUPLE: items(value.toTuple(), depth + 1); break;
      case LIST: items(value.toList(), depth + 1); break;
      case DICT_STRING_KEY: entries(value.toDictStringKey(), depth + 1); break;
      case DICT_INT_KEY: entries(value.toDictLongKey(), depth + 1); break;
      case BYTES: sized(value.toByteString(), value.toByteString().length); break;
      default:
        text(value.name());
        value(value.toNamedValue(), depth + 1);
    }
  }

  private void number(long number, int size) {
    for (int at = 0; at < size; at++) digits[at] = (byte) (number >> 8 * at);
    out.write(digits, 0, size);
  }

  private void uvar(long number) {
    for (; number > 0x7F; number >>= 7) out.write((int) number | 0x80);
    out.write((int) number);
  }

  private void sized(byte[] bytes, int size) {
    uvar(size);
    out.write(bytes, 0, size);
  }

  private void bytesInBlob(byte[] bytes) {
    out.write(ValueDecoder.BYTES_IN_BLOB);
    uvar(bytes.length);
    uvar(blobs.size());
    blobs.add(new Blob(ByteBuffer.wrap(bytes), DType.UINT8));
  }

  /** `String.getBytes` would put a question mark for a lone surrogate. */
  private void text(String text) {
    try {
      ByteBuffer bytes = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
      sized(bytes.array(), bytes.limit());
    } catch (CharacterCodingException fault) {
      throw new IllegalArgumentException("cannot encode text with a lone surrogate; store it as bytes");
    }
  }

  private void bools(boolean[] items) {
    uvar(items.length);
    for (boolean item : items) out.write(item ? 1 : 0);
  }

  private void ints(long[] items) {
    long low = 0, high = 0;
    for (long item : items) {
      low = Math.min(low, item);
      high = Math.max(high, item);
    }
    DType dtype = narrowest(low, high);
    uvar(items.length);
    out.write(dtype.code);
    for (long item : items) number(item, dtype.size);
  }

  private static DType narrowest(long low, long high) {
    if (low == 0 && high >> 32 == 0)
      return high >> 8 == 0 ? DType.UINT8 : high >> 16 == 0 ? DType.UINT16 : DType.UINT32;
    if (low == (byte) low && high == (byte) high) return DType.INT8;
    if (low == (short) low && high == (short) high) return DType.INT16;
    return low == (int) low && high == (int) high ? DType.INT32 : DType.INT64;
  }

  private void doubles(double[] items) {
    uvar(items.length);
    for (double item : items) number(Double.doubleToRawLongBits(item), 8);
  }

  private void tensors(TensorView[] items) {
    uvar(items.length);
    for (TensorView item : items) tensor(item);
  }

  private void items(EValue[] items, int depth) {
    uvar(items.length);
    for (EValue item : items) value(item, depth);
  }

  private void entries(Map<?, EValue> entries, int depth) {
    uvar(entries.size());
    for (Map.Entry<?, EValue> entry : entries.entrySet()) {
      if (entry.getKey() instanceof String) text((String) entry.getKey());
      else number((Long) entry.getKey(), 8);
      value(entry.getValue(), depth);
    }
  }

  private void tensor(TensorView tensor) {
    Layout layout = tensor.layout;
    int[] order = layout.smallestOrder();
    boolean hasOrder = !Arrays.equals(order, Layout.cOrder(order.length));
    boolean isInBlob = isInFrame && layout.size >= BLOB_THRESHOLD;
    out.write(layout.dtype.code);
    out.write((hasOrder ? ValueDecoder.HAS_DIM_ORDER : 0) | (isInBlob ? ValueDecoder.IN_BLOB : 0));
    out.write(order.length);
    for (long dim : layout.shape) uvar(dim);
    for (int place = 0; hasOrder && place < order.length; place++) out.write(order[place]);
    if (isInBlob) {
      if (!blobNumbers.containsKey(tensor)) {
        blobNumbers.put(tensor, blobs.size());
        blobs.add(new Blob(tensor.data(), tensor.dtype()));
      }
      uvar(blobNumbers.get(tensor));
      return;
    }
    while (out.size() % layout.dtype.size != 0) out.write(0);
    byte[] piece = new byte[(int) Math.min(layout.size, Frames.PIECE_SIZE)];
    for (ByteBuffer data = tensor.data(); data.hasRemaining();)
      out.write(piece, 0, nextPiece(data, layout.dtype, piece));
  }
}
