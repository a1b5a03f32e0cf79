package evalue.codec;

import static evalue.codec.DecodeException.require;

import java.nio.ByteBuffer;

/** The raw bytes of a compressed blob. */
final class ZstdBlobs {
  private static final int PIECE_SIZE = 1 << 20, ENTRY_SIZE = 5;

  private ZstdBlobs() {}

  /** In format version 1, it is one zstd frame. */
  static ByteBuffer whole(ByteBuffer stored, int size, ReadOptions.Decompressor zstd) throws DecodeException {
    byte[] frame = new byte[stored.remaining()];
    stored.get(frame);
    byte[] raw = ZstdFrames.expand(frame, size, zstd);
    return Layout.slice(Layout.allocate(size).put(raw), 0, size);
  }

  /** A table of each piece's size and count of planes, then the pieces. */
  static ByteBuffer inPieces(ByteBuffer stored, int size, ReadOptions.Decompressor zstd) throws DecodeException {
    int tableSize = ENTRY_SIZE * (int) Frames.countOfPieces(size, PIECE_SIZE);
    require(tableSize <= stored.capacity(), "a compressed blob has no room for its table");
    long total = tableSize;
    for (int entry = 0; entry < tableSize; entry += ENTRY_SIZE) total += stored.getInt(entry) & 0xFFFFFFFFL;
    require(total == stored.capacity(), "the sizes of a blob's pieces do not add up");
    ByteBuffer raw = Layout.allocate(size);
    stored.position(tableSize);
    for (int entry = 0; entry < tableSize; entry += ENTRY_SIZE) {
      byte[] frame = new byte[stored.getInt(entry)];
      stored.get(frame);
      int pieceSize = Math.min(PIECE_SIZE, size - raw.position()), planes = stored.get(entry + 4) & 0xFF;
      require(planes > 0 && pieceSize % planes == 0, "a piece cannot have so many planes");
      require(ZstdFrames.statedSize(frame) == pieceSize, "a piece does not state its size");
      raw.put(joined(ZstdFrames.expand(frame, pieceSize, zstd), planes));
    }
    return Layout.slice(raw, 0, size);
  }

  /** Elements from their planes: byte 0 of each, then byte 1, and so on. */
  static byte[] joined(byte[] planes, int width) {
    if (width == 1) return planes;
    byte[] elements = new byte[planes.length];
    for (int plane = 0, from = 0; plane < width; plane++) {
      for (int to = plane; to < elements.length; to += width) elements[to] = planes[from++];
    }
    return elements;
  }
}
