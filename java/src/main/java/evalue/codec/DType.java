package evalue.codec;

/** The type of a tensor's elements. */
public enum DType {
  UINT8(0, 1), INT8(1, 1), INT16(2, 2), INT32(3, 4), INT64(4, 8), FLOAT16(5, 2), FLOAT32(6, 4), FLOAT64(7, 8),
  COMPLEX32(8, 4), COMPLEX64(9, 8), COMPLEX128(10, 16), BOOL(11, 1), BFLOAT16(15, 2),
  FLOAT8_E5M2(23, 1), FLOAT8_E4M3FN(24, 1), FLOAT8_E5M2FNUZ(25, 1), FLOAT8_E4M3FNUZ(26, 1),
  UINT16(27, 2), UINT32(28, 4), UINT64(29, 8), UINT2(31, 1), UINT4(33, 1), INT2(38, 1), INT4(40, 1),
  FLOAT8_E8M0FNU(44, 1), FLOAT4_E2M1FN_X2(45, 1), FLOAT4_E2M1FN(128, 1), FLOAT6_E2M3FN(129, 1),
  FLOAT6_E3M2FN(130, 1), FLOAT8_E3M4(131, 1), FLOAT8_E4M3(132, 1), FLOAT8_E4M3B11FNUZ(133, 1);

  private static final DType[] BY_CODE = new DType[256];

  static {
    for (DType dtype : values()) BY_CODE[dtype.code] = dtype;
  }

  /** Its byte in the format. Below 128, that is the {@code ScalarType} of PyTorch and ExecuTorch. */
  public final int code;

  /** The bytes of one element. */
  public final int size;

  DType(int code, int size) {
    this.code = code;
    this.size = size;
  }

  static DType ofCode(int code) {
    return BY_CODE[code];
  }

  boolean packsIntLists() {
    return code <= INT64.code || this == UINT16 || this == UINT32;
  }

  /** The bits of each byte that are in use. */
  int mask() {
    return this == UINT2 || this == INT2 ? 0x03 : this == UINT4 || this == INT4 ? 0x0F : 0xFF;
  }
}
