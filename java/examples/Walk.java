import evalue.codec.EValue;
import evalue.codec.EvReader;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;

/** walk FILE: for each line of input, verifies the file, visits every value, and prints the seconds and the count. */
public final class Walk {
  public static void main(String[] names) throws IOException {
    while (System.in.read() == '\n') {
      long start = System.nanoTime(), values = 0;
      try (EvReader reader = new EvReader(new File(names[0]))) {
        for (EValue record; (record = reader.next()) != null; ) values += count(record);
      }
      System.out.println((System.nanoTime() - start) / 1e9 + " " + values);
    }
  }

  private static long count(EValue value) {
    long count = 1;
    for (EValue item : inside(value)) count += count(item);
    return count;
  }

  private static Collection<EValue> inside(EValue value) {
    switch (value.tag()) {
      case TUPLE: return Arrays.asList(value.toTuple());
      case LIST: case TENSOR_LIST: return Arrays.asList(value.toList());
      case DICT_STRING_KEY: return value.toDictStringKey().values();
      case DICT_INT_KEY: return value.toDictLongKey().values();
      case NAMED: return Collections.singleton(value.toNamedValue());
      default: return Collections.emptyList();
    }
  }
}
