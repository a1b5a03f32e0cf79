package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.zip.CRC32;

/** Verifies and decodes whole frames, one at a time. */
final class FrameDecoder {
  private static final long WHOLE = Long.MAX_VALUE; // as the size of a piece

  private final ReadOptions options;
  private final byte[] piece = new byte[Frames.PIECE_SIZE];
  private final CRC32 crc = new CRC32(), closing = new CRC32();
  private Source source;
  private long at, end;
  private long allowed; // of what compressed data may still claim

  FrameDecoder(ReadOptions options) {
    this.options = options;
  }

  /** The frame's value; or null for a kind that is skipped, once that is verified. */
  EValue decode(Frames.Header header, Source source, long start) throws IOException {
    begin(header, source, start);
    try {
      return decodeParts(header);
    } catch (OutOfMemoryError shortage) {
      throw DecodeException.noMemory();
    }
  }

  /** Verifies and expands a pack. */
  Pack openPack(Frames.Header header, Source source, long start) throws IOException {
    requireZstd();
    begin(header, source, start);
    try {
      ByteBuffer part = part(header.valueSize, WHOLE, Frames.CRC_SIZE);
      byte[] stored = new byte[part.capacity()];
      part.get(stored);
      long size = ZstdFrames.statedSize(stored);
      require(size > 0 && size <= Pack.MAX_BYTES, "a pack's content must state a size of at most 1 MiB");
      return new Pack(ZstdFrames.expand(stored, (int) size, options.zstd), (int) header.recordCount);
    } catch (OutOfMemoryError shortage) {
      throw DecodeException.noMemory();
    }
  }

  /** The value of bytes that are one record frame and no more. */
  static EValue decodeLone(byte[] bytes, ReadOptions options) throws DecodeException {
    byte[] start = Arrays.copyOf(bytes, Frames.HEADER_SIZE);
    Frames.Header header = new Frames.Header(start, Math.min(bytes.length, start.length));
    require(header.size <= bytes.length, Kind.TRUNCATED, "the bytes end inside their frame");
    require(header.kind == Frames.RECORD && header.size == bytes.length,
            "these bytes are more than one record, as a .ev file is; read files with EvReader");
    try {
      return new FrameDecoder(options).decode(header, new Source(Layout.allocate(bytes.length).put(bytes)), 0);
    } catch (DecodeException fault) {
      throw fault;
    } catch (IOException impossible) {
      throw new AssertionError(impossible);
    } catch (OutOfMemoryError shortage) {
      throw DecodeException.noMemory();
    }
  }

  private void begin(Frames.Header header, Source source, long start) {
    this.source = source;
    at = start + Frames.HEADER_SIZE;
    end = start + header.size;
    allowed = options.maxRecordBytes;
    closing.reset();
    Frames.addTo(closing, header.crc);
  }

  private EValue decodeParts(Frames.Header header) throws IOException {
    int ending = Frames.endingSize(header.version, header.kind), valueSize = (int) header.valueSize;
    long headSize = header.valueSize + header.blobCount * Frames.BLOB_ENTRY_SIZE;
    ByteBuffer head = part(headSize, WHOLE, header.blobCount == 0 ? ending : 0);
    if (header.kind >= Frames.FIRST_SKIPPABLE) return null;
    byte[] bytes = new byte[head.capacity()];
    head.get(bytes);
    ByteBuffer table = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    table.position(valueSize);
    ByteBuffer[] blobs = new ByteBuffer[(int) header.blobCount];
    for (int number = 0; number < blobs.length; number++) {
      blobs[number] = blob(table, header.version > 1, number == blobs.length - 1 ? ending : 0);
    }
    if ((header.flags & Frames.COMPRESSED_VALUE) == 0) {
      return new ValueDecoder(bytes, valueSize, head, blobs, options).decode();
    }
    requireZstd();
    byte[] stored = Arrays.copyOf(bytes, valueSize);
    byte[] value = ZstdFrames.expand(stored, claim(ZstdFrames.sizeOfValue(stored)), options.zstd);
    return new ValueDecoder(value, value.length, null, blobs, options).decode();
  }

  /** The raw bytes of the blob that the table's next entry describes. */
  private ByteBuffer blob(ByteBuffer table, boolean inPieces, int ending) throws IOException {
    int codec = table.get() & 0xFF;
    long storedSize = table.getLong(), rawSize = table.getLong();
    require(codec <= 1, Kind.UNSUPPORTED, "an unknown codec: written by a newer version");
    if (codec != 0) requireZstd();
    require(codec == 0 ? storedSize == rawSize : rawSize != 0, "a blob's two sizes do not agree");
    ByteBuffer stored = part(storedSize, inPieces ? Frames.CHECKED_PIECE : WHOLE, ending);
    if (codec == 0) return stored;
    int size = claim(rawSize);
    return inPieces ? ZstdBlobs.inPieces(stored, size, options.zstd) : ZstdBlobs.whole(stored, size, options.zstd);
  }

  private void requireZstd() throws DecodeException {
    require(options.zstd != null, Kind.UNSUPPORTED, "the record is compressed; give ReadOptions.withZstd");
  }

  private int claim(long size) throws DecodeException {
    require(size > 0 && (allowed -= size) >= 0, Kind.LIMIT, "compressed data claims more than ReadOptions allow");
    return (int) size;
  }

  /** The next part, verified. `ending` is the size of the closing fields if it is the last, or else 0. */
  private ByteBuffer part(long size, long pieceSize, int ending) throws IOException {
    require(size >= 0 && size <= end - at, "a part overruns its frame");
    long pieces = Frames.countOfPieces(size, pieceSize), next = Frames.afterPart(at + size, pieces, ending);
    require(ending == 0 ? next < end : next == end, "the frame's size is not that of its parts");
    ByteBuffer whole = source.view(at, next - at);
    for (int number = 0; number < pieces; number++) {
      int stated = whole.getInt((int) size + Frames.CRC_SIZE * number);
      int found = crcOf(whole, (int) Math.min(pieceSize, size - whole.position()));
      require(found == stated, Kind.CHECKSUM, "the data does not match its checksum");
      Frames.addTo(closing, stated);
    }
    whole.position((int) (size + Frames.CRC_SIZE * pieces));
    checkPaddingAndEnding(whole, ending);
    at = next;
    return Layout.slice(whole, 0, (int) size);
  }

  private int crcOf(ByteBuffer data, int size) {
    crc.reset();
    for (int left = size, count; left > 0; left -= count) {
      data.get(piece, 0, count = Math.min(left, piece.length));
      crc.update(piece, 0, count);
    }
    return (int) crc.getValue();
  }

  private void checkPaddingAndEnding(ByteBuffer tail, int ending) throws DecodeException {
    int size = tail.remaining();
    tail.get(piece, 0, size);
    for (int index = 0; index < size - ending; index++) require(piece[index] == 0, "padding is not zero");
    if (ending == 0) return;
    closing.update(piece, size - ending, ending - Frames.CRC_SIZE);
    boolean matches = tail.getInt(tail.limit() - Frames.CRC_SIZE) == (int) closing.getValue();
    require(matches, Kind.CHECKSUM, "the frame does not match its checksum");
  }
}
