package evalue.codec;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.zip.CRC32;

/** Writes frames to a stream. A checksum is taken of a copy, and that copy is written. */
final class FrameEncoder {
  private static final byte[] ZEROS = new byte[Frames.ALIGNMENT];

  final OutputStream out;
  long offset;
  private final byte[] piece = new byte[Frames.PIECE_SIZE];
  private final CRC32 crc = new CRC32(), closing = new CRC32();
  private boolean isInFrame;

  FrameEncoder(OutputStream out) {
    this.out = new BufferedOutputStream(out, 2 * Frames.PIECE_SIZE);
  }

  /** Nothing is written if the value cannot be encoded. */
  void write(int kind, EValue value) throws IOException {
    if (isInFrame) throw new IOException("an earlier write failed part of the way");
    ValueEncoder encoder = new ValueEncoder(true);
    byte[] bytes = encoder.encode(value);
    Collection<TensorView> blobs = encoder.blobs.keySet();
    long start = offset;
    isInFrame = true;
    header(kind, bytes.length, blobs);
    put(bytes, bytes.length);
    for (TensorView blob : blobs) {
      number(0, 1); // no codec
      number(blob.layout.size, 8);
      number(blob.layout.size, 8);
    }
    for (TensorView blob : blobs) {
      tail(0);
      for (ByteBuffer data = blob.data(); data.hasRemaining();)
        put(piece, ValueEncoder.nextPiece(data, blob.dtype(), piece));
    }
    tail(Frames.endingSize(kind));
    if (kind == Frames.INDEX) closingField(start, Frames.OFFSET_SIZE);
    closingField(closing.getValue(), Frames.CRC_SIZE);
    isInFrame = false;
  }

  private void header(int kind, long valueSize, Collection<TensorView> blobs) throws IOException {
    long end = Frames.HEADER_SIZE + valueSize + (long) Frames.BLOB_ENTRY_SIZE * blobs.size();
    for (TensorView blob : blobs) end = Frames.afterPart(end, 0) + blob.layout.size;
    closing.reset();
    number(Frames.MAGIC, 4);
    number(Frames.VERSION | kind << 8, 4);
    number(Frames.afterPart(end, Frames.endingSize(kind)), 8);
    number(valueSize, 8);
    number(blobs.size(), 4);
    closingField(crc.getValue(), Frames.CRC_SIZE);
  }

  private void tail(int ending) throws IOException {
    long next = Frames.afterPart(offset, ending);
    closingField(crc.getValue(), Frames.CRC_SIZE);
    put(ZEROS, (int) (next - ending - offset));
    crc.reset();
  }

  /** A field that the closing CRC covers. The next part's CRC starts after it. */
  private void closingField(long number, int size) throws IOException {
    number(number, size);
    closing.update(piece, 0, size);
    crc.reset();
  }

  private void number(long number, int size) throws IOException {
    for (int at = 0; at < size; at++) piece[at] = (byte) (number >> 8 * at);
    put(piece, size);
  }

  private void put(byte[] bytes, int count) throws IOException {
    crc.update(bytes, 0, count);
    out.write(bytes, 0, count);
    offset += count;
  }
}
