package evalue.codec;

import static evalue.codec.DecodeException.require;

import java.nio.ByteBuffer;

/** Holds a compressed blob to rule B4, which zstd's libraries do not, by walking it as RFC 8878 lays it out. */
final class ZstdFrames {
  private static final int MAGIC = 0xFD2FB528, SINGLE_SEGMENT = 0x20, HAS_CHECKSUM = 0x04, RUN_BLOCK = 1;
  private static final long MAX_WINDOW = 128 << 20;

  private ZstdFrames() {}

  static ByteBuffer expand(ByteBuffer stored, int size, ReadOptions.Decompressor zstd) throws DecodeException {
    byte[] frame = new byte[stored.remaining()], raw;
    stored.get(frame);
    checkBlocks(frame, checkHeader(frame, size));
    try {
      raw = zstd.decompress(frame, size);
    } catch (Exception fault) {
      throw new DecodeException(DecodeException.Kind.INVALID, "a blob is not valid zstd: " + fault.getMessage());
    }
    require(raw.length == size, "a compressed blob does not hold its raw size");
    return Layout.slice(Layout.allocate(size).put(raw), 0, size);
  }

  /** Returns the header's size. */
  private static int checkHeader(byte[] frame, int rawSize) throws DecodeException {
    require((int) field(frame, 0, 4) == MAGIC, "a blob is not an ordinary zstd frame");
    int flags = (int) field(frame, 4, 1), descriptor = (int) field(frame, 5, 1);
    boolean isSingle = (flags & SINGLE_SEGMENT) != 0;
    long window = isSingle ? rawSize : (8L + (descriptor & 7)) << (7 + (descriptor >> 3));
    int dictionaryAt = isSingle ? 5 : 6, dictionarySize = (1 << (flags & 3)) >> 1;
    require(window <= MAX_WINDOW, "a blob needs a zstd window of more than 128 MiB");
    require(field(frame, dictionaryAt, dictionarySize) == 0, "a blob needs a zstd dictionary");
    return dictionaryAt + dictionarySize + (flags >> 6 > 0 || isSingle ? 1 << (flags >> 6) : 0);
  }

  private static void checkBlocks(byte[] frame, long at) throws DecodeException {
    for (long block = 0; (block & 1) == 0; at += 3 + ((block >> 1 & 3) == RUN_BLOCK ? 1 : block >> 3)) {
      block = field(frame, at, 3);
    }
    require(at + ((frame[4] & HAS_CHECKSUM) != 0 ? 4 : 0) == frame.length, "a blob is not exactly one zstd frame");
  }

  private static long field(byte[] frame, long at, int size) throws DecodeException {
    require(at + size <= frame.length, "a blob's zstd frame is cut short");
    long number = 0;
    while (size > 0) number = number << 8 | frame[(int) at + --size] & 0xFF;
    return number;
  }
}
