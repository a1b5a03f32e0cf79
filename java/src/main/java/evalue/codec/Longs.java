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

  /** Returns the place of the last item that is at most `item`. The items ascend, and the first is such a one. */
  int lastUpTo(long item) {
    int found = Arrays.binarySearch(items, 0, count, item);
    return found >= 0 ? found : -found - 2;
  }

  long[] toArray() {
    return Arrays.copyOf(items, count);
  }
}
