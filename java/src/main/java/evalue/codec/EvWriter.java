package evalue.codec;

import java.io.Closeable;
import java.io.File;
import java.io.FileOutputStream;
import java.io.Flushable;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Collections;
import java.util.Map;

/** Writes a .ev file, a record at a time. Threads may share it. Closing it finishes the file. */
public final class EvWriter implements Closeable, Flushable {
  private final FrameEncoder frames;
  private final Longs entries = new Longs();
  private boolean isFinished;

  /** Writes to the start of a stream, or to the end of a finished file, and closes that in the end. */
  public EvWriter(OutputStream out) {
    frames = new FrameEncoder(out);
  }

  /**
   * The same, and first writes facts about the file, which {@link EvReader#metadata} gives.
   *
   * @throws IllegalArgumentException as {@link EValue#toBytes} does
   */
  public EvWriter(OutputStream out, Map<String, EValue> metadata) throws IOException {
    this(out);
    if (!metadata.isEmpty()) writeFrame(Frames.METADATA, EValue.dictStringKeyFrom(metadata));
  }

  /** Writes a file of one record. It takes the place of any old one only once it is whole, and on the disk. */
  public static void save(EValue value, File file) throws IOException {
    save(value, file, Collections.<String, EValue>emptyMap());
  }

  /** The same, with metadata. */
  public static void save(EValue value, File file, Map<String, EValue> metadata) throws IOException {
    File temporary = File.createTempFile(".evalue", ".tmp", file.getAbsoluteFile().getParentFile());
    try {
      try (FileOutputStream out = new FileOutputStream(temporary)) {
        EvWriter writer = new EvWriter(out, metadata);
        writer.write(value);
        writer.finish();
        out.getFD().sync();
      }
      if (!temporary.renameTo(file)) throw new IOException("cannot replace " + file);
    } finally {
      temporary.delete();
    }
  }

  /**
   * Adds a record. A {@link TensorView} of 4,096 bytes or more that it holds twice is stored once.
   *
   * @throws IllegalArgumentException as {@link EValue#toBytes} does, and nothing is written
   */
  public synchronized void write(EValue value) throws IOException {
    if (isFinished) throw new IOException("the writer is closed");
    writeFrame(Frames.RECORD, value);
  }

  /** Hands the records so far to the stream, where a reader can find them. */
  @Override
  public synchronized void flush() throws IOException {
    frames.out.flush();
  }

  /** Writes the index, and closes the stream. */
  @Override
  public synchronized void close() throws IOException {
    try {
      finish();
    } finally {
      frames.out.close();
    }
  }

  private void writeFrame(int kind, EValue value) throws IOException {
    long start = frames.offset;
    frames.write(kind, value);
    entries.add(Frames.entry(kind, frames.offset - start));
  }

  private void finish() throws IOException {
    if (isFinished) return;
    isFinished = true;
    frames.write(Frames.INDEX, EValue.listFrom(entries.toArray()));
    flush();
  }
}
