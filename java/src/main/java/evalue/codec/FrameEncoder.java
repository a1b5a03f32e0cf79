package evalue.codec;

import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32;

/** Writes frames to a stream. A checksum is taken of a copy, and that copy is written. */
final class FrameEncoder {
  private static final byte[] ZEROS = new byte[Frames.ALIGNMENT];

  final OutputStream out;
  long offset;
  private final byte[] piece = new byte[Frames.PIECE_SIZE];
  private final CRC32 crc = new CRC32(), closing = new CRC32();
  private final CRC32 binding = new CRC32(); // of the frames since the last index
  private boolean isInFrame;

  FrameEncoder(OutputStream out) {
    this.out = new BufferedOutputStream(out, 2 * Frames.PIECE_SIZE);
  }

  /** One record frame, with no file round it. */
  static byte[] encodeLone(EValue value) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    FrameEncoder frames = new FrameEncoder(bytes);
    try {
      frames.write(Frames.RECORD, value);
      frames.out.flush();
    } catch (IOException impossible) {
      throw new AssertionError(impossible);
    }
    return bytes.toByteArray();
  }

  /** Nothing is written if the value cannot be encoded. */
  void write(int kind, EValue value) throws IOException {
    if (isInFrame) throw new IOException("an earlier write failed part of the way");
    ValueEncoder encoder = new ValueEncoder(kind == Frames.RECORD);
    byte[] bytes = encoder.encode(value);
    long start = offset;
    isInFrame = true;
    header(kind, bytes.length, encoder.blobs);
    put(bytes, bytes.length);
    for (ValueEncoder.Blob blob : encoder.blobs) {
      number(0, 1); // no codec
      number(blob.data.remaining(), 8);
      number(blob.data.remaining(), 8);
    }
    closingField(crc.getValue(), Frames.CRC_SIZE);
    for (ValueEncoder.Blob blob : encoder.blobs) blob(blob);
    end(kind, start);
    isInFrame = false;
  }

  private void header(int kind, long valueSize, List<ValueEncoder.Blob> blobs) throws IOException {
    long end = Frames.HEADER_SIZE + valueSize + (long) Frames.BLOB_ENTRY_SIZE * blobs.size(), crcs = 1;
    for (ValueEncoder.Blob blob : blobs) {
      end = Frames.afterPart(end, crcs, 0) + blob.data.remaining();
      crcs = Frames.countOfPieces(blob.data.remaining(), Frames.CHECKED_PIECE);
    }
    closing.reset();
    number(Frames.MAGIC, 4);
    number(Frames.VERSION | kind << 8, 4);
    number(Frames.afterPart(end, crcs, Frames.endingSize(Frames.VERSION, kind)), 8);
    number(valueSize, 8);
    number(blobs.size(), 4);
    closingField(crc.getValue(), Frames.CRC_SIZE);
  }

  private void blob(ValueEncoder.Blob blob) throws IOException {
    long[] crcs = new long[(int) Frames.countOfPieces(blob.data.remaining(), Frames.CHECKED_PIECE)];
    pad(0);
    for (int number = 0; number < crcs.length; number++) {
      for (int done = 0; done < Frames.CHECKED_PIECE; done += piece.length) {
        put(piece, ValueEncoder.nextPiece(blob.data, blob.dtype, piece));
      }
      crcs[number] = crc.getValue();
      crc.reset();
    }
    for (long field : crcs) closingField(field, Frames.CRC_SIZE);
  }

  private void end(int kind, long start) throws IOException {
    pad(Frames.endingSize(Frames.VERSION, kind));
    if (kind == Frames.INDEX) {
      closingField(binding.getValue(), Frames.CRC_SIZE);
      closingField(start, Frames.OFFSET_SIZE);
      binding.reset();
    } else {
      Frames.addTo(binding, (int) closing.getValue());
    }
    closingField(closing.getValue(), Frames.CRC_SIZE);
  }

  private void pad(int leaving) throws IOException {
    put(ZEROS, (int) (Frames.afterPart(offset, 0, leaving) - leaving - offset));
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
