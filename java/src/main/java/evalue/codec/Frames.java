package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/**
 * The layout of a frame. After the header it is a row of parts: the value with the blob table, then each blob.
 * CRCs and padding follow each part, and the last padding leaves room for the fields that close the frame.
 */
final class Frames {
  static final int MAGIC = 0x46564589, VERSION = 2;
  static final int RECORD = 0, INDEX = 1, METADATA = 2, PACK = 3, FIRST_SKIPPABLE = 128;
  static final int COMPRESSED_VALUE = 1, MUST_UNDERSTAND = 0xFF;
  static final int PACK_MARK = 3; // of its entry in an index
  static final int CHECKED_PIECE = 64 << 10;
  static final int HEADER_SIZE = 32, CRC_SIZE = 4, OFFSET_SIZE = 8, BLOB_ENTRY_SIZE = 17, ALIGNMENT = 64;
  static final int PIECE_SIZE = 32 << 10; // Android API 23 can checksum only arrays, so tensors go through one

  private Frames() {}

  static final class Header {
    final int version, kind, flags, crc;
    final long size, valueSize, blobCount, recordCount;

    /** `count` is below 32 only where the input ends. */
    Header(byte[] bytes, int count) throws DecodeException {
      for (int at = 0; at < Math.min(count, 4); at++) {
        require(bytes[at] == (byte) (MAGIC >> 8 * at), "no .ev frame starts here");
      }
      require(count == HEADER_SIZE, Kind.TRUNCATED, "the bytes end inside a frame's header");
      ByteBuffer fields = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
      CRC32 sum = new CRC32();
      sum.update(bytes, 0, HEADER_SIZE - CRC_SIZE);
      crc = fields.getInt(HEADER_SIZE - CRC_SIZE);
      require(crc == (int) sum.getValue(), Kind.CHECKSUM, "the header does not match its checksum");
      version = bytes[4] & 0xFF;
      kind = bytes[5] & 0xFF;
      flags = fields.getShort(6) & 0xFFFF;
      size = fields.getLong(8);
      valueSize = fields.getLong(16);
      long counted = fields.getInt(24) & 0xFFFFFFFFL;
      blobCount = kind == PACK ? 0 : counted;
      recordCount = kind == PACK ? counted : kind == RECORD ? 1 : 0;
      require(version != 0, "there is no format version 0");
      require(isUnderstood(), Kind.UNSUPPORTED, "the frame was written by a newer version");
      require(version > 1 || flags == 0, "the header's reserved bytes are not zero");
      require(size > 0 && size % ALIGNMENT == 0 && valueSize >= 0 && valueSize < size,
              "the frame's size does not fit it");
      require(kind == RECORD || blobCount == 0, "only a record may have blobs");
      require(kind != PACK || (recordCount > 0 && recordCount <= Pack.MAX_RECORDS && size <= Pack.MAX_FRAME_SIZE),
              "a pack's count or size is out of range");
    }

    /** Returns what an index lists for this frame. */
    long entry() {
      return kind == PACK ? size + PACK_MARK + (recordCount << 32) : Frames.entry(kind, size);
    }

    private boolean isUnderstood() {
      if (version != VERSION) return version == 1 && kind <= INDEX;
      int known = kind == RECORD ? COMPRESSED_VALUE : 0;
      return kind >= FIRST_SKIPPABLE || (kind <= PACK && (flags & MUST_UNDERSTAND & ~known) == 0);
    }
  }

  /** The size of the fields that close a frame. An index has its binding and its offset there. */
  static int endingSize(int version, int kind) {
    return kind != INDEX ? CRC_SIZE : (version > 1 ? CRC_SIZE : 0) + OFFSET_SIZE + CRC_SIZE;
  }

  /** What an index lists for a frame that is no pack: its size, whose low bits mark what is no record. */
  static long entry(int kind, long size) {
    return size + (kind == RECORD ? 0 : kind == METADATA ? 1 : 2);
  }

  /** How many pieces of `pieceSize` hold so many bytes. Even none are one piece. */
  static long countOfPieces(long size, long pieceSize) {
    return size == 0 ? 1 : (size - 1) / pieceSize + 1;
  }

  /** Where the next part starts, or the frame ends, after one that ends at `end` and has so many CRCs. */
  static long afterPart(long end, long crcs, int endingSize) {
    return (end + CRC_SIZE * crcs + endingSize + ALIGNMENT - 1) & -ALIGNMENT;
  }

  static boolean startsWithMagic(byte[] bytes) {
    return bytes.length >= 4 && ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getInt(0) == MAGIC;
  }

  static void addTo(CRC32 sum, int field) {
    for (int shift = 0; shift < 32; shift += 8) sum.update(field >> shift);
  }
}
