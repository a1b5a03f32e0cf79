package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.nio.ByteBuffer;

/**
 * The values of a pack's records, joined from the columns of its content.
 *
 * <p>The content is read twice. The first pass checks it and measures each value, so that a false claim is refused
 * before the values get their memory. The second pass copies the cells.
 */
final class Pack {
  static final int MAX_RECORDS = 4096, MAX_FRAME_SIZE = 256 << 10, MAX_BYTES = 1 << 20;
  private static final int MAX_GROUPS = 256, MAX_OPTIONS = 256;
  private static final int CONSTANT = 0, FIXED = 1, VARYING = 2, CHOICE = 3;

  private final ByteBuffer in;
  private final int[] sizes; // of each value, as far as this pass has come
  private final byte[][] values; // whose items are null during the first pass
  private int total;

  Pack(byte[] content, int count) throws DecodeException {
    in = ByteBuffer.wrap(content);
    sizes = new int[count];
    values = new byte[count][];
    readGroups();
    for (int record = 0; record < count; record++) {
      require(sizes[record] > 0, "a record of the pack has no bytes");
      values[record] = new byte[sizes[record]];
      sizes[record] = 0;
    }
    readGroups();
  }

  /** Decodes one record, counted from the pack's first. */
  EValue get(int record, ReadOptions options) throws DecodeException {
    byte[] value = values[record];
    require(value.length <= options.maxRecordBytes, Kind.LIMIT, "compressed data claims more than ReadOptions allow");
    return new ValueDecoder(value, value.length, null, ValueDecoder.NO_BLOBS, options).decode();
  }

  private void readGroups() throws DecodeException {
    in.position(0);
    total = 0;
    for (int[] members : readMembership()) {
      require(members.length > 0, "a group of the pack has no record");
      for (int left = number(1, MAX_BYTES); left > 0; left--) readColumn(members);
    }
    require(!in.hasRemaining(), "bytes are left over after the pack's content");
  }

  /** Returns the records of each group. */
  private int[][] readMembership() throws DecodeException {
    int[] groupOf = new int[values.length], counts = new int[number(1, MAX_GROUPS)];
    for (int record = 0; record < groupOf.length; record++) {
      if (counts.length > 1) groupOf[record] = octet();
      require(groupOf[record] < counts.length, "a record is in a group that the pack does not have");
      counts[groupOf[record]]++;
    }
    int[][] groups = new int[counts.length][];
    for (int group = 0; group < groups.length; group++) groups[group] = new int[counts[group]];
    for (int record = groupOf.length - 1; record >= 0; record--) {
      groups[groupOf[record]][--counts[groupOf[record]]] = record;
    }
    return groups;
  }

  private void readColumn(int[] members) throws DecodeException {
    switch (octet()) {
      case CONSTANT: readConstant(members); break;
      case FIXED: readFixed(members); break;
      case VARYING: readVarying(members); break;
      case CHOICE: readChoice(members); break;
      default: throw new DecodeException(Kind.UNSUPPORTED, "an unknown form of column: written by a newer version");
    }
  }

  private void readConstant(int[] members) throws DecodeException {
    int size = number(1, MAX_BYTES), start = take(size);
    for (int record : members) addCell(record, in.array(), start, size);
  }

  private void readFixed(int[] members) throws DecodeException {
    int planes = octet(), size = number(1, MAX_BYTES);
    require(planes > 0 && size % planes == 0, "a column cannot have so many planes");
    byte[] cells = takeCells((long) size * members.length, planes);
    for (int at = 0; at < members.length; at++) addCell(members[at], cells, at * size, size);
  }

  private void readVarying(int[] members) throws DecodeException {
    int planes = octet();
    require(planes > 0, "a column cannot have so many planes");
    int[] edges = edges(members.length);
    byte[] cells = takeCells((long) planes * edges[members.length], planes);
    for (int at = 0; at < members.length; at++) {
      addCell(members[at], cells, planes * edges[at], planes * (edges[at + 1] - edges[at]));
    }
  }

  private void readChoice(int[] members) throws DecodeException {
    int options = number(1, MAX_OPTIONS);
    int[] edges = edges(options);
    int start = take(edges[options]);
    for (int record : members) {
      int option = octet();
      require(option < options, "a record has an option that its column does not have");
      addCell(record, in.array(), start + edges[option], edges[option + 1] - edges[option]);
    }
  }

  private void addCell(int record, byte[] bytes, int start, int size) throws DecodeException {
    require((total += size) <= MAX_BYTES, "the values of the pack have more than 1 MiB");
    if (values[record] != null) System.arraycopy(bytes, start, values[record], sizes[record], size);
    sizes[record] += size;
  }

  /** Reads `count` sizes, and returns their running sums, from 0 on. */
  private int[] edges(int count) throws DecodeException {
    int[] edges = new int[count + 1];
    for (int at = 0; at < count; at++) edges[at + 1] = edges[at] + number(0, MAX_BYTES - edges[at]);
    return edges;
  }

  /** Reads bytes that lie in planes, and returns them in their own order. */
  private byte[] takeCells(long size, int planes) throws DecodeException {
    need(size);
    byte[] stored = new byte[(int) size];
    in.get(stored);
    return ZstdBlobs.joined(stored, planes);
  }

  private int number(int least, int most) throws DecodeException {
    long number = ValueDecoder.uvar(in, Kind.INVALID);
    require(least <= number && number <= most, "a count or a size in the pack is out of range");
    return (int) number;
  }

  private int octet() throws DecodeException {
    return in.get(take(1)) & 0xFF;
  }

  /** Goes past `size` bytes, and returns where they start. */
  private int take(int size) throws DecodeException {
    need(size);
    in.position(in.position() + size);
    return in.position() - size;
  }

  private void need(long size) throws DecodeException {
    require(size <= in.remaining(), "the pack's content ends before its fields do");
  }
}
