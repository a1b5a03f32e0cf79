package evalue.codec;

import static evalue.codec.DecodeException.require;

/** Holds a zstd frame to rule Z1, which zstd's libraries do not, by walking it as RFC 8878 lays it out. */
final class ZstdFrames {
  private static final int MAGIC = 0xFD2FB528, SINGLE_SEGMENT = 0x20, HAS_CHECKSUM = 0x04, RUN_BLOCK = 1;
  private static final long MAX_WINDOW = 128 << 20, ANY_VALUE = 16 << 20, MAX_EXPANSION = 100;

  private ZstdFrames() {}

  static byte[] expand(byte[] frame, int size, ReadOptions.Decompressor zstd) throws DecodeException {
    byte[] raw;
    checkBlocks(frame, checkHeader(frame, size));
    try {
      raw = zstd.decompress(frame, size);
    } catch (Exception fault) {
      throw new DecodeException(DecodeException.Kind.INVALID, "the data is not valid zstd: " + fault.getMessage());
    }
    require(raw.length == size, "compressed data does not hold its raw size");
    return raw;
  }

  /** The size of the value in a frame, if rule Z2 allows it. */
  static long sizeOfValue(byte[] frame) throws DecodeException {
    long size = statedSize(frame);
    require(size > 0, "a compressed value does not state its size");
    require(size <= Math.max(ANY_VALUE, MAX_EXPANSION * frame.length), "a compressed value claims too much");
    return size;
  }

  /** What the frame's header says that it holds, or 0. */
  static long statedSize(byte[] frame) throws DecodeException {
    int flags = flagsOf(frame), width = sizeWidth(flags);
    return field(frame, dictionaryAt(flags) + dictionaryWidth(flags), width) + (width == 2 ? 256 : 0);
  }

  /** Returns the header's size. */
  private static int checkHeader(byte[] frame, int rawSize) throws DecodeException {
    int flags = flagsOf(frame), descriptor = (int) field(frame, 5, 1);
    long window = (flags & SINGLE_SEGMENT) != 0 ? rawSize : (8L + (descriptor & 7)) << (7 + (descriptor >> 3));
    require(window <= MAX_WINDOW, "the data needs a zstd window of more than 128 MiB");
    require(field(frame, dictionaryAt(flags), dictionaryWidth(flags)) == 0, "the data needs a zstd dictionary");
    return dictionaryAt(flags) + dictionaryWidth(flags) + sizeWidth(flags);
  }

  private static int flagsOf(byte[] frame) throws DecodeException {
    require((int) field(frame, 0, 4) == MAGIC, "the data is not an ordinary zstd frame");
    return (int) field(frame, 4, 1);
  }

  private static int dictionaryAt(int flags) {
    return (flags & SINGLE_SEGMENT) != 0 ? 5 : 6;
  }

  private static int dictionaryWidth(int flags) {
    return (1 << (flags & 3)) >> 1;
  }

  private static int sizeWidth(int flags) {
    return flags >> 6 > 0 || (flags & SINGLE_SEGMENT) != 0 ? 1 << (flags >> 6) : 0;
  }

  private static void checkBlocks(byte[] frame, long at) throws DecodeException {
    for (long block = 0; (block & 1) == 0; at += 3 + ((block >> 1 & 3) == RUN_BLOCK ? 1 : block >> 3)) {
      block = field(frame, at, 3);
    }
    require(at + ((frame[4] & HAS_CHECKSUM) != 0 ? 4 : 0) == frame.length, "the data is not exactly one zstd frame");
  }

  private static long field(byte[] frame, long at, int size) throws DecodeException {
    require(at + size <= frame.length, "a zstd frame is cut short");
    long number = 0;
    while (size > 0) number = number << 8 | frame[(int) at + --size] & 0xFF;
    return number;
  }
}
