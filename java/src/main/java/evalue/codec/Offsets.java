package evalue.codec;

import java.util.Arrays;

/** Where records lie. A million boxed Longs would take three times the memory. */
final class Offsets {
  int count;
  private long[] starts = new long[16];

  void add(long start) {
    if (count == starts.length) starts = Arrays.copyOf(starts, 2 * count);
    starts[count++] = start;
  }

  long get(int number) {
    return starts[number];
  }

  /** What an index at `end` lists, if the records from number `first` on are those since the last index. */
  long[] sizes(int first, long end) {
    long[] sizes = new long[count - first];
    for (int at = first; at < count; at++) sizes[at - first] = (at + 1 < count ? starts[at + 1] : end) - starts[at];
    return sizes;
  }
}
