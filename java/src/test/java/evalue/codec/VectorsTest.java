package evalue.codec;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.github.luben.zstd.Zstd;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.zip.CRC32;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class VectorsTest {
  private static final Gson GSON = new GsonBuilder().serializeNulls().create();
  private static final ReadOptions WITH_ZSTD = ReadOptions.DEFAULT.withZstd(Zstd::decompress);

  private final boolean isFile;
  private final JsonObject vector;
  private final byte[] bytes;

  public VectorsTest(String name, boolean isFile, JsonObject vector) {
    this.isFile = isFile;
    this.vector = vector;
    bytes = new byte[field("hex").length() / 2];
    for (int at = 0; at < bytes.length; at++)
      bytes[at] = (byte)Integer.parseInt(field("hex").substring(2 * at, 2 * at + 2), 16);
  }

  @Parameterized.Parameters(name = "{0}")
  public static List<Object[]> vectors() throws IOException {
    List<Object[]> cases = new ArrayList<>();
    for (String name : Arrays.asList("values", "names", "files")) {
      for (JsonElement one :
           JsonParser.parseReader(Files.newBufferedReader(Paths.get("spec/vectors", name + ".json")))
               .getAsJsonArray()) {
        cases.add(new Object[] {one.getAsJsonObject().get("name").getAsString(), name.equals("files"),
                                one.getAsJsonObject()});
      }
    }
    return cases;
  }

  @Test
  public void holds() throws IOException {
    if (field("basic").equals("unsupported")) {
      String found = refusal(ReadOptions.DEFAULT);
      assertTrue(found, ("\"unsupported\" " + vector.get("error")).contains(found));
    }
    if (field("basic").equals("unchecked")) {
      assertArrayEquals(bytes, write(read(bytes, WITH_ZSTD)));
    } else if (vector.has("error")) {
      String found = refusal(WITH_ZSTD);
      assertTrue(found, (vector.get("error") + " " + vector.get("also")).contains(found));
    } else if (vector.has("crc32")) {
      CRC32 sum = new CRC32();
      sum.update(read(bytes, WITH_ZSTD).toList()[0].toTensor().asByteBuffer());
      assertEquals(vector.get("crc32").getAsLong(), sum.getValue());
    } else {
      if (isFile) {
        Map<String, EValue> metadata = metadata();
        JsonElement found = GSON.toJsonTree(one("dict", neutral(metadata)));
        assertEquals(vector.get("metadata"), metadata.isEmpty() ? null : found);
      }
      EValue value = read(bytes, WITH_ZSTD);
      assertEquals(vector.get("expected"), GSON.toJsonTree(neutral(value)));
      boolean isFramed = !isFile && Frames.startsWithMagic(bytes);
      if (vector.get("canonical").getAsBoolean())
        assertArrayEquals(bytes, isFramed ? value.toBytesWithChecksum() : write(value, metadata()));
      if (isFile) checkByNumber(value.toList());
    }
  }

  /** Reads the records from back to front, and counts them without zstd. */
  private void checkByNumber(EValue[] records) throws IOException {
    EvReader reader = new EvReader(ByteBuffer.wrap(bytes), WITH_ZSTD);
    for (int number = records.length - 1; number >= 0; number--) assertEquals(records[number], reader.get(number));
    assertEquals(vector.get("finished").getAsBoolean(), reader.isFinished());
    assertEquals(records.length, new EvReader(ByteBuffer.wrap(bytes), ReadOptions.DEFAULT).size());
  }

  @Test
  public void changedBytesAreReadOrRefused() throws IOException {
    Random random = new Random(0);
    for (int attempt = 0; attempt < 200 && bytes.length > 0; attempt++) {
      byte[] changed = Arrays.copyOf(bytes, random.nextInt(4) == 0 ? 1 + random.nextInt(bytes.length) : bytes.length);
      changed[random.nextInt(changed.length)] = (byte) random.nextInt(random.nextBoolean() ? 16 : 256);
      EValue value;
      try {
        value = read(changed, WITH_ZSTD);
      } catch (DecodeException refusal) {
        continue;
      }
      assertEquals(value, read(write(value), WITH_ZSTD));
    }
  }

  private String field(String name) {
    return vector.has(name) ? vector.get(name).getAsString() : "";
  }

  private String refusal(ReadOptions options) {
    return '"' + assertThrows(DecodeException.class, () -> read(bytes, options)).kind.name().toLowerCase(Locale.ROOT) +
        '"';
  }

  private EValue read(byte[] data, ReadOptions options) throws IOException {
    if (!isFile) return EValue.fromBytes(data);
    EvReader reader = new EvReader(ByteBuffer.wrap(data), options);
    List<EValue> records = new ArrayList<>();
    for (EValue record; (record = reader.next()) != null; ) records.add(record);
    return EValue.listFrom(records.toArray(new EValue[0]));
  }

  private Map<String, EValue> metadata() throws IOException {
    return isFile ? new EvReader(ByteBuffer.wrap(bytes), WITH_ZSTD).metadata() : Collections.emptyMap();
  }

  private byte[] write(EValue value) throws IOException {
    return write(value, Collections.emptyMap());
  }

  private byte[] write(EValue value, Map<String, EValue> metadata) throws IOException {
    if (!isFile) return value.toBytes();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try (EvWriter writer = new EvWriter(out, metadata)) {
      for (EValue record : value.toList()) writer.write(record);
    }
    return out.toByteArray();
  }

  private static Object neutral(EValue value) {
    switch (value.tag()) {
      case NONE: return one("none", null);
      case TENSOR: return one("tensor", neutral(value.toTensor()));
      case STRING: return one("string", value.toStr());
      case DOUBLE:
        return one("double", hex(ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putDouble(0, value.toDouble())));
      case INT: return one("int", Long.toString(value.toLong()));
      case BOOL: return one("bool", value.toBool());
      case BYTES: return one("bytes", hex(ByteBuffer.wrap(value.toByteString())));
      case TUPLE: return one("tuple", neutral(value.toTuple()));
      case DICT_STRING_KEY: return one("dict", neutral(value.toDictStringKey()));
      case DICT_INT_KEY: return one("dict", neutral(value.toDictLongKey()));
      case NAMED:
        Map<String, Object> named = one("name", value.name());
        named.put("value", neutral(value.toNamedValue()));
        return one("named", named);
      default: return one("list", neutral(value.toList()));
    }
  }

  private static Object neutral(EValue[] items) {
    return Arrays.stream(items).map(VectorsTest::neutral).collect(Collectors.toList());
  }

  private static Object neutral(Map<?, EValue> entries) {
    List<Object> pairs = new ArrayList<>();
    entries.forEach((key, item)
                        -> pairs.add(neutral(new EValue[] {
                            key instanceof Long ? EValue.from((Long)key) : EValue.from((String)key), item})));
    return pairs;
  }

  private static Object neutral(TensorView tensor) {
    int[] order = tensor.layout.smallestOrder();
    Map<String, Object> fields = one("dtype", tensor.dtype().name().toLowerCase(Locale.ROOT));
    fields.put("shape", tensor.shape());
    fields.put("order", Arrays.equals(order, Layout.cOrder(order.length)) ? null : order);
    fields.put("data", hex(tensor.asByteBuffer()));
    return fields;
  }

  private static Map<String, Object> one(String key, Object item) {
    return new HashMap<>(Collections.singletonMap(key, item));
  }

  private static String hex(ByteBuffer data) {
    StringBuilder text = new StringBuilder();
    while (data.hasRemaining()) text.append(String.format("%02x", data.get()));
    return text.toString();
  }
}
