package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Decodes one value. A count is only a claim, so a container grows as its items come. */
final class ValueDecoder {
  static final ByteBuffer[] NO_BLOBS = {}; // as this very array, it stands for a bare value
  static final int HAS_DIM_ORDER = 1, IN_BLOB = 2, BYTES_IN_BLOB = 0x8E;
  private static final Tag[] TAGS = Tag.values();

  private final ByteBuffer in;
  private final ByteBuffer direct;
  private final ByteBuffer[] blobs;
  private final List<TensorView> inBlobs = new ArrayList<>(); // null for Bytes
  private final ReadOptions options;

  /** If there is a `direct` buffer with the same bytes, tensors are views of that. */
  ValueDecoder(byte[] bytes, int size, ByteBuffer direct, ByteBuffer[] blobs, ReadOptions options) {
    this.in = ByteBuffer.wrap(bytes, 0, size).order(ByteOrder.LITTLE_ENDIAN);
    this.direct = direct;
    this.blobs = blobs;
    this.options = options;
  }

  EValue decode() throws DecodeException {
    try {
      EValue value = value(0);
      require(!in.hasRemaining(), "bytes are left over after the value");
      require(inBlobs.size() == blobs.length, "nothing uses one of the blobs");
      return value;
    } catch (DecodeException fault) {
      throw fault.in("near byte " + in.position() + " of the value");
    } catch (OutOfMemoryError shortage) { // even a valid value can be many times the size of its bytes
      throw DecodeException.noMemory();
    }
  }

  private EValue value(int depth) throws DecodeException {
    int code = octet();
    require(code != 0x89, "0x89 starts a .ev file, not a bare value; read files with EvReader");
    if (code == BYTES_IN_BLOB && blobs != NO_BLOBS) return EValue.from(bytesInBlob(uvar(), uvar()));
    require(code < TAGS.length, Kind.UNSUPPORTED, "an unknown tag: written by a newer version, or damaged");
    Tag tag = TAGS[code];
    require(depth < Tag.MAX_DEPTH || !tag.nests(), Kind.LIMIT, "containers are nested more than 64 deep");
    switch (tag) {
      case NONE: return EValue.optionalNull();
      case TENSOR: return EValue.from(tensor());
      case STRING: return EValue.from(text());
      case DOUBLE: return EValue.from(need(8).getDouble());
      case INT: return EValue.from(need(8).getLong());
      case BOOL: return EValue.from(bool());
      case BOOL_LIST: return EValue.listFrom(bools());
      case INT_LIST: return EValue.listFrom(ints());
      case DOUBLE_LIST: return EValue.listFrom(doubles());
      case TENSOR_LIST: return EValue.listFrom(tensors());
      case TUPLE: case LIST: return new EValue(tag, items(depth + 1));
      case BYTES: return EValue.from(bytes());
      case NAMED: return EValue.named(text(), value(depth + 1));
      default: return new EValue(tag, entries(tag == Tag.DICT_STRING_KEY, depth + 1));
    }
  }

  private ByteBuffer need(long size) throws DecodeException {
    require(size <= in.remaining(), Kind.TRUNCATED, "the bytes end before the value does");
    return in;
  }

  /** Go past `size` bytes, and return where they start. */
  private int take(long size) throws DecodeException {
    int start = need(size).position();
    in.position(start + (int) size);
    return start;
  }

  private int octet() throws DecodeException {
    return need(1).get() & 0xFF;
  }

  private long uvar() throws DecodeException {
    return uvar(in, Kind.TRUNCATED);
  }

  /** Reads a uvar. `ifCut` is the kind of refusal for bytes that end inside it. */
  static long uvar(ByteBuffer in, Kind ifCut) throws DecodeException {
    long number = 0;
    for (int shift = 0; ; shift += 7) {
      require(shift >= 63 || in.hasRemaining(), ifCut, "the bytes end inside a count");
      int next = shift < 63 ? in.get() & 0xFF : 0;
      require(next != 0 || shift == 0, "a count is not a number below 2^63 in its shortest form");
      number |= (long) (next & 0x7F) << shift;
      if (next < 0x80) return number;
    }
  }

  /** Whatever is counted takes at least a byte. */
  private int count() throws DecodeException {
    long count = uvar();
    need(count);
    return (int) count;
  }

  private boolean bool() throws DecodeException {
    int bool = octet();
    require(bool <= 1, "a bool must be 0 or 1");
    return bool == 1;
  }

  private byte[] bytes() throws DecodeException {
    byte[] bytes = new byte[count()];
    in.get(bytes);
    return bytes;
  }

  private String text() throws DecodeException {
    int size = count(), start = take(size), highBits = 0;
    byte[] bytes = in.array();
    for (int at = start; at < start + size; at++) highBits |= bytes[at];
    if (highBits >= 0) return new String(bytes, start, size, StandardCharsets.ISO_8859_1);
    try {
      return StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes, start, size)).toString();
    } catch (CharacterCodingException fault) {
      throw new DecodeException(Kind.INVALID, "text is not valid UTF-8");
    }
  }

  private boolean[] bools() throws DecodeException {
    boolean[] items = new boolean[count()];
    for (int at = 0; at < items.length; at++) items[at] = bool();
    return items;
  }

  private long[] ints() throws DecodeException {
    int count = count();
    DType dtype = DType.ofCode(octet());
    require(dtype != null && dtype.packsIntLists(), "an IntList cannot have this dtype");
    need((long) count * dtype.size);
    long[] items = new long[count];
    long mask =
        dtype == DType.UINT8 || dtype == DType.UINT16 || dtype == DType.UINT32 ? (1L << 8 * dtype.size) - 1 : -1;
    for (int at = 0, size = dtype.size; at < count; at++) {
      items[at] = mask & (size == 1 ? in.get() : size == 2 ? in.getShort() : size == 4 ? in.getInt() : in.getLong());
    }
    return items;
  }

  private double[] doubles() throws DecodeException {
    int count = count();
    need(8L * count);
    double[] items = new double[count];
    for (int at = 0; at < count; at++) items[at] = in.getDouble();
    return items;
  }

  private TensorView[] tensors() throws DecodeException {
    List<TensorView> items = new ArrayList<>();
    for (int left = count(); left > 0; left--) items.add(tensor());
    return items.toArray(new TensorView[0]);
  }

  private EValue[] items(int depth) throws DecodeException {
    List<EValue> items = new ArrayList<>();
    for (int left = count(); left > 0; left--) items.add(value(depth));
    return items.toArray(new EValue[0]);
  }

  private Map<Object, EValue> entries(boolean hasTextKeys, int depth) throws DecodeException {
    Map<Object, EValue> entries = new LinkedHashMap<>();
    int count = count();
    require(hasTextKeys || count <= options.maxKeys, Kind.LIMIT, "a dict has more int keys than ReadOptions allow");
    for (int at = 0; at < count; at++) {
      Object key = hasTextKeys ? text() : (Object) need(8).getLong();
      require(entries.put(key, value(depth)) == null, "a key is repeated");
    }
    return entries;
  }

  private TensorView tensor() throws DecodeException {
    DType dtype = DType.ofCode(octet());
    require(dtype != null, Kind.UNSUPPORTED, "an unknown dtype: written by a newer version, or damaged");
    int flags = octet();
    require(flags <= (HAS_DIM_ORDER | IN_BLOB), Kind.UNSUPPORTED, "unknown tensor flags: written by a newer version");
    Layout layout = layout(dtype, (flags & HAS_DIM_ORDER) != 0);
    if ((flags & IN_BLOB) != 0) return inBlob(layout, uvar());
    while (in.position() % dtype.size != 0) require(octet() == 0, "padding is not zero");
    int start = take(layout.size), size = (int) layout.size;
    if (direct != null) return new TensorView(layout, Layout.slice(direct, start, size));
    return new TensorView(layout, Layout.slice(Layout.allocate(size).put(in.array(), start, size), 0, size));
  }

  private Layout layout(DType dtype, boolean hasOrder) throws DecodeException {
    long[] shape = new long[octet()];
    int[] order = hasOrder ? new int[shape.length] : null;
    for (int axis = 0; axis < shape.length; axis++) shape[axis] = uvar();
    for (int place = 0; hasOrder && place < shape.length; place++) order[place] = octet();
    try {
      return new Layout(dtype, shape, order);
    } catch (IllegalArgumentException fault) {
      throw new DecodeException(Kind.INVALID, fault.getMessage());
    }
  }

  private TensorView inBlob(Layout layout, long number) throws DecodeException {
    ByteBuffer blob = blob(layout.size, number);
    if (number == inBlobs.size()) inBlobs.add(new TensorView(layout, blob));
    TensorView tensor = inBlobs.get((int) number);
    require(tensor != null, "a blob of Bytes is used twice");
    require(layout.isExactly(tensor.layout), "references to a blob differ in dtype, dims or order");
    return tensor;
  }

  private byte[] bytesInBlob(long size, long number) throws DecodeException {
    ByteBuffer blob = blob(size, number);
    require(number == inBlobs.size(), "a blob of Bytes is used twice");
    inBlobs.add(null);
    byte[] bytes = new byte[(int) size];
    blob.get(bytes);
    return bytes;
  }

  private ByteBuffer blob(long size, long number) throws DecodeException {
    require(number < blobs.length, "the value refers to a blob that is not there");
    require(number <= inBlobs.size(), "a blob is used before an earlier one");
    require(size == blobs[(int) number].capacity(), "a blob does not have the size that its reference says");
    return blobs[(int) number];
  }
}
