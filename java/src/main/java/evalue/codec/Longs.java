package evalue.codec;

import java.util.Arrays;

/** A list of offsets or sizes. A million boxed Longs would take three times the memory. */
final class Longs {
  int count;
  private long[] items = new long[16];

  void add(long item) {
    if (count == items.length) items = Arrays.copyOf(items, 2 * count);
    items[count++] = item;
  }

  long get(int number) {
    return items[number];
  }

  long[] toArray() {
    return Arrays.copyOf(items, count);
  }
}
