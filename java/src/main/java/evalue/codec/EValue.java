package evalue.codec;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * One value, with the types and the accessors of PyTorch's {@code IValue}. It shares its arrays with you.
 *
 * <p>A {@code to...} method throws IllegalStateException for a value of another type. Python gives a list the
 * type of its items, so {@link #toList} takes any list, and an empty list or dict converts to every kind.
 */
public final class EValue {
  private static final EValue NONE = new EValue(Tag.NONE, null);
  private static final EValue TRUE = new EValue(Tag.BOOL, true), FALSE = new EValue(Tag.BOOL, false);

  private final Tag tag;
  private final Object content;
  private final String name;

  EValue(Tag tag, Object content) {
    this(tag, content, null);
  }

  private EValue(Tag tag, Object content, String name) {
    this.tag = tag;
    this.content = tag == Tag.NONE ? null : Objects.requireNonNull(content);
    this.name = name;
  }

  /** Python's None. */
  public static EValue optionalNull() {
    return NONE;
  }

  /** A Bool. */
  public static EValue from(boolean value) {
    return value ? TRUE : FALSE;
  }

  /** An Int. */
  public static EValue from(long value) {
    return new EValue(Tag.INT, value);
  }

  /** A Double. */
  public static EValue from(double value) {
    return new EValue(Tag.DOUBLE, value);
  }

  /** A String. */
  public static EValue from(String value) {
    return new EValue(Tag.STRING, value);
  }

  /** Bytes. */
  public static EValue from(byte[] value) {
    return new EValue(Tag.BYTES, value);
  }

  /** A Tensor. */
  public static EValue from(TensorView value) {
    return new EValue(Tag.TENSOR, value);
  }

  /** A BoolList. */
  public static EValue listFrom(boolean... items) {
    return new EValue(Tag.BOOL_LIST, items);
  }

  /** An IntList. */
  public static EValue listFrom(long... items) {
    return new EValue(Tag.INT_LIST, items);
  }

  /** A DoubleList. */
  public static EValue listFrom(double... items) {
    return new EValue(Tag.DOUBLE_LIST, items);
  }

  /** A TensorList. */
  public static EValue listFrom(TensorView... items) {
    return new EValue(Tag.TENSOR_LIST, items);
  }

  /** A List of values of any types. */
  public static EValue listFrom(EValue... items) {
    return new EValue(Tag.LIST, items);
  }

  /** A Tuple. */
  public static EValue tupleFrom(EValue... items) {
    return new EValue(Tag.TUPLE, items);
  }

  /** A dict with text keys, in the order in which the map gives them. */
  public static EValue dictStringKeyFrom(Map<String, EValue> entries) {
    return new EValue(Tag.DICT_STRING_KEY, new LinkedHashMap<>(entries));
  }

  /** A dict with int keys, in the order in which the map gives them. */
  public static EValue dictLongKeyFrom(Map<Long, EValue> entries) {
    return new EValue(Tag.DICT_INT_KEY, new LinkedHashMap<>(entries));
  }

  /** A value under a name, such as that of a class which Python has registered. */
  public static EValue named(String name, EValue value) {
    return new EValue(Tag.NAMED, value, Objects.requireNonNull(name));
  }

  /** Decodes what Python's {@code ev.dumps} gives, and verifies any checksums. Tensors are copied. */
  public static EValue fromBytes(byte[] bytes) throws DecodeException {
    return fromBytes(bytes, ReadOptions.DEFAULT);
  }

  /** The same, with other limits. */
  public static EValue fromBytes(byte[] bytes, ReadOptions options) throws DecodeException {
    if (Frames.startsWithMagic(bytes)) return FrameDecoder.decodeLone(bytes, options);
    return new ValueDecoder(bytes, bytes.length, null, ValueDecoder.NO_BLOBS, options).decode();
  }

  /**
   * Encodes this as a bare value, for Python's {@code ev.loads}.
   *
   * @throws IllegalArgumentException if it nests more than 64 deep, or has text with a lone surrogate
   */
  public byte[] toBytes() {
    return new ValueEncoder(false).encode(this);
  }

  /** The same in a frame with checksums, as Python's {@code checksum=True} gives it. */
  public byte[] toBytesWithChecksum() {
    return FrameEncoder.encodeLone(this);
  }

  /** Its type. */
  public Tag tag() {
    return tag;
  }

  /** Whether its tag is NONE. */
  public boolean isNull() { return tag == Tag.NONE; }

  /** Whether its tag is TENSOR. */
  public boolean isTensor() { return tag == Tag.TENSOR; }

  /** Whether its tag is STRING. */
  public boolean isString() { return tag == Tag.STRING; }

  /** Whether its tag is DOUBLE. */
  public boolean isDouble() { return tag == Tag.DOUBLE; }

  /** Whether its tag is INT. */
  public boolean isLong() { return tag == Tag.INT; }

  /** Whether its tag is BOOL. */
  public boolean isBool() { return tag == Tag.BOOL; }

  /** Whether its tag is TUPLE. */
  public boolean isTuple() { return tag == Tag.TUPLE; }

  /** Whether its tag is BOOL_LIST. */
  public boolean isBoolList() { return tag == Tag.BOOL_LIST; }

  /** Whether its tag is INT_LIST. */
  public boolean isLongList() { return tag == Tag.INT_LIST; }

  /** Whether its tag is DOUBLE_LIST. */
  public boolean isDoubleList() { return tag == Tag.DOUBLE_LIST; }

  /** Whether its tag is TENSOR_LIST. */
  public boolean isTensorList() { return tag == Tag.TENSOR_LIST; }

  /** Whether its tag is LIST. */
  public boolean isList() { return tag == Tag.LIST; }

  /** Whether its tag is DICT_STRING_KEY. */
  public boolean isDictStringKey() { return tag == Tag.DICT_STRING_KEY; }

  /** Whether its tag is DICT_INT_KEY. */
  public boolean isDictLongKey() { return tag == Tag.DICT_INT_KEY; }

  /** Whether its tag is BYTES. */
  public boolean isByteString() { return tag == Tag.BYTES; }

  /** Whether its tag is NAMED. */
  public boolean isNamed() { return tag == Tag.NAMED; }

  /** The content of a Tensor. */
  public TensorView toTensor() { return (TensorView) as(Tag.TENSOR); }

  /** The content of a String. */
  public String toStr() { return (String) as(Tag.STRING); }

  /** The content of a Double. */
  public double toDouble() { return (Double) as(Tag.DOUBLE); }

  /** The content of an Int. */
  public long toLong() { return (Long) as(Tag.INT); }

  /** The content of a Bool. */
  public boolean toBool() { return (Boolean) as(Tag.BOOL); }

  /** The content of a Tuple. */
  public EValue[] toTuple() { return (EValue[]) as(Tag.TUPLE); }

  /** The content of Bytes. */
  public byte[] toByteString() { return (byte[]) as(Tag.BYTES); }

  /** The content of a Named. */
  public EValue toNamedValue() { return (EValue) as(Tag.NAMED); }

  /** The items of a BoolList. */
  public boolean[] toBoolList() { return isEmptyList() ? new boolean[0] : (boolean[]) as(Tag.BOOL_LIST); }

  /** The items of an IntList. */
  public long[] toLongList() { return isEmptyList() ? new long[0] : (long[]) as(Tag.INT_LIST); }

  /** The items of a DoubleList. */
  public double[] toDoubleList() { return isEmptyList() ? new double[0] : (double[]) as(Tag.DOUBLE_LIST); }

  /** The items of a TensorList. */
  public TensorView[] toTensorList() { return isEmptyList() ? new TensorView[0] : (TensorView[]) as(Tag.TENSOR_LIST); }

  /** The items of a list of any kind. */
  public EValue[] toList() {
    if (!isTypedList()) return (EValue[]) as(Tag.LIST);
    Tag itemTag = isBoolList() ? Tag.BOOL : isLongList() ? Tag.INT : isDoubleList() ? Tag.DOUBLE : Tag.TENSOR;
    EValue[] items = new EValue[Array.getLength(content)];
    for (int at = 0; at < items.length; at++) items[at] = new EValue(itemTag, Array.get(content, at));
    return items;
  }

  /** The entries of a dict with text keys, in order. They cannot be changed. */
  public Map<String, EValue> toDictStringKey() { return entries(Tag.DICT_STRING_KEY); }

  /** The entries of a dict with int keys, in order. They cannot be changed. */
  public Map<Long, EValue> toDictLongKey() { return entries(Tag.DICT_INT_KEY); }

  /** The name of a Named. */
  public String name() {
    as(Tag.NAMED);
    return name;
  }

  /** Two values are equal if their bytes are. */
  @Override
  public boolean equals(Object other) {
    return other instanceof EValue && Arrays.equals(toBytes(), ((EValue) other).toBytes());
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(toBytes());
  }

  @Override
  public String toString() {
    String listed = Arrays.deepToString(new Object[] {content}), text = listed.substring(1, listed.length() - 1);
    return isNamed() ? name + "(" + text + ")" : text;
  }

  private Object as(Tag expected) {
    if (tag != expected) throw new IllegalStateException("expected " + expected + ", found " + tag);
    return content;
  }

  private boolean isTypedList() {
    return isBoolList() || isLongList() || isDoubleList() || isTensorList();
  }

  private boolean isEmptyList() {
    return (isList() || isTypedList()) && Array.getLength(content) == 0;
  }

  @SuppressWarnings("unchecked")
  private <K> Map<K, EValue> entries(Tag expected) {
    boolean isEmpty = content instanceof Map && ((Map<?, ?>) content).isEmpty();
    return Collections.unmodifiableMap((Map<K, EValue>) (isEmpty ? content : as(expected)));
  }
}
