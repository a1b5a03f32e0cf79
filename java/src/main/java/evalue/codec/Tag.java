package evalue.codec;

/** The type of an {@link EValue}. Its ordinal is its byte in the format. */
public enum Tag {
  NONE, TENSOR, STRING, DOUBLE, INT, BOOL, TUPLE, BOOL_LIST, INT_LIST, DOUBLE_LIST, TENSOR_LIST, LIST,
  DICT_STRING_KEY, DICT_INT_KEY, BYTES, NAMED;

  static final int MAX_DEPTH = 64;

  /** Whether it counts towards {@link #MAX_DEPTH}. */
  boolean nests() {
    return this == TUPLE || this == LIST || this == DICT_STRING_KEY || this == DICT_INT_KEY || this == NAMED;
  }
}
