package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/**
 * The layout of a frame. After the header it is a row of parts: the value with the blob table, then each blob. A
 * CRC and padding follow each part, and the last padding leaves room for the fields that close the frame.
 */
final class Frames {
  static final int MAGIC = 0x46564589, VERSION = 1, RECORD = 0, INDEX = 1;
  static final int HEADER_SIZE = 32, CRC_SIZE = 4, OFFSET_SIZE = 8, BLOB_ENTRY_SIZE = 17, ALIGNMENT = 64;
  static final int PIECE_SIZE = 32 << 10; // Android API 23 can checksum only arrays, so tensors go through one

  private Frames() {}

  static final class Header {
    final int kind, crc;
    final long size, valueSize, blobCount;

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
      kind = bytes[5] & 0xFF;
      size = fields.getLong(8);
      valueSize = fields.getLong(16);
      blobCount = fields.getInt(24) & 0xFFFFFFFFL;
      require(bytes[4] != 0, "there is no format version 0");
      require(bytes[4] == VERSION && kind <= INDEX, Kind.UNSUPPORTED, "the frame was written by a newer version");
      require(fields.getShort(6) == 0, "the header's reserved bytes are not zero");
      require(size > 0 && size % ALIGNMENT == 0 && valueSize >= 0 && valueSize < size,
              "the frame's size does not fit it");
      require(kind == RECORD || blobCount == 0, "an index has blobs");
    }
  }

  static int endingSize(int kind) {
    return kind == INDEX ? OFFSET_SIZE + CRC_SIZE : CRC_SIZE;
  }

  /** Where the next part starts, or the frame ends, after one that ends at `end`. */
  static long afterPart(long end, int endingSize) {
    return (end + CRC_SIZE + endingSize + ALIGNMENT - 1) & -ALIGNMENT;
  }
}
