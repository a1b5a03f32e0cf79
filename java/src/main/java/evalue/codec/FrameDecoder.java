package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/** Verifies and decodes whole frames, one at a time. */
final class FrameDecoder {
  private final ReadOptions options;
  private final byte[] piece = new byte[Frames.PIECE_SIZE];
  private final CRC32 crc = new CRC32(), closing = new CRC32();
  private Source source;
  private long at, end;

  FrameDecoder(ReadOptions options) {
    this.options = options;
  }

  EValue decode(Frames.Header header, Source source, long start) throws IOException {
    this.source = source;
    at = start + Frames.HEADER_SIZE;
    end = start + header.size;
    closing.reset();
    for (int shift = 0; shift < 32; shift += 8) closing.update(header.crc >> shift);
    try {
      return decodeParts(header);
    } catch (OutOfMemoryError shortage) {
      throw DecodeException.noMemory();
    }
  }

  private EValue decodeParts(Frames.Header header) throws IOException {
    int ending = Frames.endingSize(header.kind);
    ByteBuffer head =
        part(header.valueSize + header.blobCount * Frames.BLOB_ENTRY_SIZE, header.blobCount == 0 ? ending : 0);
    byte[] bytes = new byte[head.capacity()];
    head.get(bytes);
    ByteBuffer table = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    table.position((int) header.valueSize);
    ByteBuffer[] blobs = new ByteBuffer[(int) header.blobCount];
    long allowed = options.maxRecordBytes;
    for (int number = 0; number < blobs.length; number++) {
      int codec = table.get() & 0xFF;
      long storedSize = table.getLong(), rawSize = table.getLong();
      require(codec <= 1, Kind.UNSUPPORTED, "an unknown codec: written by a newer version");
      require(codec == 0 || options.zstd != null, Kind.UNSUPPORTED,
              "a tensor is compressed; give ReadOptions.withZstd");
      require(codec == 0 ? storedSize == rawSize : rawSize != 0, "a blob's two sizes do not agree");
      blobs[number] = part(storedSize, number == blobs.length - 1 ? ending : 0);
      if (codec == 0) continue;
      require(rawSize > 0 && (allowed -= rawSize) >= 0, Kind.LIMIT,
              "compressed tensors claim more than ReadOptions allow");
      blobs[number] = ZstdFrames.expand(blobs[number], (int) rawSize, options.zstd);
    }
    return new ValueDecoder(bytes, (int) header.valueSize, head, blobs, options).decode();
  }

  /** The next part, verified. `ending` is the size of the closing fields if it is the last, or else 0. */
  private ByteBuffer part(long size, int ending) throws IOException {
    require(size >= 0 && size <= end - at, "a part overruns its frame");
    long next = Frames.afterPart(at + size, ending);
    require(ending == 0 ? next < end : next == end, "the frame's size is not that of its parts");
    ByteBuffer whole = source.view(at, next - at);
    crc.reset();
    for (int left = (int) size, count; left > 0; left -= count) {
      whole.get(piece, 0, count = Math.min(left, piece.length));
      crc.update(piece, 0, count);
    }
    checkTail(whole, ending);
    at = next;
    return Layout.slice(whole, 0, (int) size);
  }

  private void checkTail(ByteBuffer tail, int ending) throws DecodeException {
    int size = tail.remaining();
    require(tail.getInt(tail.position()) == (int)crc.getValue(), Kind.CHECKSUM, "the data does not match its checksum");
    tail.get(piece, 0, size);
    closing.update(piece, 0, Frames.CRC_SIZE);
    for (int index = Frames.CRC_SIZE; index < size - ending; index++) require(piece[index] == 0, "padding is not zero");
    if (ending == 0) return;
    closing.update(piece, size - ending, ending - Frames.CRC_SIZE);
    boolean matches = tail.getInt(tail.limit() - Frames.CRC_SIZE) == (int) closing.getValue();
    require(matches, Kind.CHECKSUM, "the frame does not match its checksum");
  }
}
