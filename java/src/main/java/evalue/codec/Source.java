package evalue.codec;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Direct views of bytes in memory, or of a file, which is mapped a window at a time. */
final class Source {
  private static final int WINDOW_SIZE = 256 << 20; // a 32-bit process has little more in one piece

  final long size;
  private final FileChannel file;
  private ByteBuffer window;
  private long windowStart;

  Source(FileChannel file) throws IOException {
    this.file = file;
    size = file.size();
  }

  Source(ByteBuffer direct) {
    file = null;
    window = direct;
    size = direct.capacity();
  }

  /** The bytes must be there. */
  ByteBuffer view(long start, long count) throws IOException {
    DecodeException.require(count < Integer.MAX_VALUE - 8, DecodeException.Kind.LIMIT, "a part of 2 GiB or more");
    if (window == null || start < windowStart || start + count > windowStart + window.capacity()) {
      window = file.map(FileChannel.MapMode.READ_ONLY, start, Math.max(count, Math.min(WINDOW_SIZE, size - start)));
      windowStart = start;
    }
    return Layout.slice(window, (int) (start - windowStart), (int) count);
  }
}
