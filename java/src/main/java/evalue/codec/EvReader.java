package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.io.Closeable;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.CRC32;

/**
 * Reads the records of a .ev file, and verifies each one whole. Threads may share it.
 *
 * <p>The file is mapped, and tensors are views of it. Replace such a file by renaming, as {@link EvWriter#save} and
 * Python do, and never cut it short.
 */
public final class EvReader implements Closeable {
  private final FileInputStream file;
  private final Source source;
  private final FrameDecoder decoder;
  private final ReadOptions options;
  private final Longs starts = new Longs(); // of each record frame and each pack
  private final Longs firsts = new Longs(); // the number of the first record in each of those
  private final Longs unlisted = new Longs(); // the entries of the frames since the last index
  private final CRC32 binding = new CRC32(); // of those frames
  private final Map<String, EValue> metadata = new LinkedHashMap<>();
  private final byte[] header = new byte[Frames.HEADER_SIZE];
  private long chainEnd;
  private int count; // of the records before `chainEnd`
  private int next;
  private Pack pack; // the one that was read last, which probably has the next record too
  private long packStart = -1;
  private boolean endsWithIndex;

  /** Opens a file. */
  public EvReader(File file) throws IOException {
    this(file, ReadOptions.DEFAULT);
  }

  /** Opens a file, with zstd or other limits. */
  public EvReader(File file, ReadOptions options) throws IOException {
    this.file = new FileInputStream(file);
    source = new Source(this.file.getChannel());
    this.options = options;
    decoder = new FrameDecoder(options);
  }

  /** Reads the remaining bytes of a buffer, such as a mapped asset. One that is not direct is copied. */
  public EvReader(ByteBuffer bytes, ReadOptions options) {
    file = null;
    source = new Source(TensorView.wrap(DType.UINT8, bytes, new long[] {bytes.remaining()}, null).data());
    this.options = options;
    decoder = new FrameDecoder(options);
  }

  /** The value of a finished file of one record, as Python's {@code ev.save} writes it. */
  public static EValue load(File file) throws IOException {
    try (EvReader reader = new EvReader(file)) {
      require(reader.isFinished(), Kind.TRUNCATED, "the file is unfinished; an EvReader gives the records that it has");
      if (reader.size() == 1) return reader.get(0);
      throw new IOException(file + " holds " + reader.size() + " records; read them with an EvReader");
    }
  }

  /** The next record, or null after the last. If a record is damaged, the following call goes past it. */
  public synchronized EValue next() throws IOException {
    return find(next) ? get(next++) : null;
  }

  /** One record, counted from 0. Of the frames before it, only the headers are read. */
  public synchronized EValue get(int number) throws IOException {
    if (number < 0 || !find(number)) throw new IndexOutOfBoundsException("the file has no record " + number);
    int frame = firsts.lastUpTo(number);
    try {
      return read(starts.get(frame), (int) (number - firsts.get(frame)));
    } catch (DecodeException fault) {
      throw fault.in("record " + number);
    }
  }

  /** The number of records. It includes those in packs, also without zstd. */
  public synchronized int size() throws IOException {
    find(Integer.MAX_VALUE);
    return count;
  }

  /** Whether the file ends with an index. If not, its writer is still at work, or died. */
  public synchronized boolean isFinished() throws IOException {
    size();
    return endsWithIndex;
  }

  /** What its writers gave as metadata, in a new map. Where several gave one key, the last wins. */
  public synchronized Map<String, EValue> metadata() throws IOException {
    size();
    return new LinkedHashMap<>(metadata);
  }

  /** Closes the file. Tensors that were read stay valid. */
  @Override
  public void close() throws IOException {
    if (file != null) file.close();
  }

  /** Reads the record in the frame at `start`, or if that is a pack, the one at that place in it. */
  private EValue read(long start, int place) throws IOException {
    if (start != packStart) {
      Frames.Header found = headerAt(start);
      if (found.kind != Frames.PACK) return decoder.decode(found, source, start);
      pack = decoder.openPack(found, source, start);
      packStart = start;
    }
    return pack.get(place, options);
  }

  /** Follow the chain of headers as far as that record, and say whether there is one. */
  private boolean find(int number) throws IOException {
    try {
      while (count <= number && chainEnd < source.size) passFrame();
      return number < count;
    } catch (DecodeException fault) {
      throw fault.in("byte " + chainEnd);
    } catch (OutOfMemoryError shortage) {
      throw DecodeException.noMemory();
    }
  }

  private void passFrame() throws IOException {
    Frames.Header found = headerAt(chainEnd);
    if (found.recordCount > 0) addRecords((int) found.recordCount);
    else passOther(found, decoder.decode(found, source, chainEnd));
    endsWithIndex = found.kind == Frames.INDEX;
    chainEnd += found.size;
    if (endsWithIndex) {
      unlisted.count = 0;
      binding.reset();
    } else {
      unlisted.add(found.entry());
      Frames.addTo(binding, fieldAt(chainEnd - Frames.CRC_SIZE));
    }
  }

  private void addRecords(int more) throws DecodeException {
    require(more < Integer.MAX_VALUE - count, Kind.LIMIT, "the file has more records than an int can count");
    starts.add(chainEnd);
    firsts.add(count);
    count += more;
  }

  private void passOther(Frames.Header found, EValue value) throws IOException {
    if (found.kind == Frames.INDEX) checkIndex(found, value);
    if (found.kind != Frames.METADATA) return;
    require(value.tag() == Tag.DICT_STRING_KEY, "metadata must be a dict whose keys are text");
    metadata.putAll(value.toDictStringKey());
  }

  private void checkIndex(Frames.Header index, EValue entries) throws IOException {
    boolean agrees = entries.isLongList() && Arrays.equals(entries.toLongList(), unlisted.toArray());
    require(agrees, "an index does not list the frames before it");
    if (index.version == 1) {
      for (long entry : entries.toLongList()) require(entry % Frames.ALIGNMENT == 0, "an index lists a newer frame");
      return;
    }
    int stated = fieldAt(chainEnd + index.size - Frames.endingSize(index.version, Frames.INDEX));
    require(stated == (int) binding.getValue(), Kind.CHECKSUM, "a record was swapped, repeated or replaced");
  }

  private int fieldAt(long start) throws IOException {
    return source.view(start, Frames.CRC_SIZE).getInt(0);
  }

  private Frames.Header headerAt(long start) throws IOException {
    int available = (int) Math.min(header.length, source.size - start);
    source.view(start, available).get(header, 0, available);
    require(header[0] != 0 || !isAllZeros(start), Kind.TRUNCATED, "the file ends in zero bytes");
    Frames.Header found = new Frames.Header(header, available);
    require(found.size <= source.size - start, Kind.TRUNCATED, "the file ends inside a frame");
    return found;
  }

  private boolean isAllZeros(long start) throws IOException {
    for (; start < source.size; start += Frames.PIECE_SIZE) {
      ByteBuffer piece = source.view(start, Math.min(Frames.PIECE_SIZE, source.size - start));
      if (!piece.equals(ByteBuffer.allocate(piece.capacity()))) return false;
    }
    return true;
  }
}
