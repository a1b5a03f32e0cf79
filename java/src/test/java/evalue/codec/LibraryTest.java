package evalue.codec;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import evalue.codec.DecodeException.Kind;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.IntStream;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** It runs with a heap of 64 MiB. */
public class LibraryTest {
  private static final EValue NONE = EValue.optionalNull();

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test
  public void tensorsAreWhatFromBlobTakes() throws IOException {
    File file = folder.newFile();
    TensorView large = TensorView.of(new float[2000], 2, 1000);
    EvWriter.save(EValue.listFrom(TensorView.of(new float[] {1, 2}, 2), large, large), file);
    TensorView[] loaded = EvReader.load(file).toTensorList();
    for (TensorView tensor : loaded) {
      FloatBuffer buffer = tensor.asFloatBuffer();
      assertTrue(buffer.isDirect() && buffer.order() == ByteOrder.nativeOrder() && buffer.capacity() == tensor.numel());
      assertTrue("a copy would be writable", buffer.isReadOnly());
    }
    assertSame(loaded[1], loaded[2]);
    assertThrows(IllegalStateException.class, large::asIntBuffer);
  }

  @Test
  public void aChannelsLastTensorIsHandedOverInCOrder() {
    ByteBuffer data = TensorView.of(new int[] {0, 3, 1, 4, 2, 5}, 6).data();
    TensorView tensor = TensorView.wrap(DType.INT32, data, new long[] {1, 2, 1, 3}, new int[] {0, 2, 3, 1});
    for (int at = 0; at < 6; at++) assertEquals(at, tensor.asIntBuffer().get(at));
    assertEquals(data, tensor.inOrder(null).inOrder(new int[] {3, 0, 1, 2}).data());
    assertThrows(IllegalArgumentException.class, () -> TensorView.of(new long[5], 2, 3));
  }

  @Test
  public void listsAndEmptyDictsConvertAsPythonWritesThem() {
    assertArrayEquals(new long[0], EValue.listFrom(new EValue[0]).toLongList());
    assertEquals(EValue.from(7), EValue.listFrom(7L).toList()[0]);
    assertTrue(EValue.dictStringKeyFrom(Collections.emptyMap()).toDictLongKey().isEmpty());
    assertThrows(IllegalStateException.class, () -> EValue.from("text").toLong());
    assertEquals("n([[1, 2], null])", EValue.named("n", EValue.tupleFrom(EValue.listFrom(1L, 2L), NONE)).toString());
  }

  @Test
  public void aValueThatCannotBeEncodedLeavesTheOldFile() throws IOException {
    File file = folder.newFile();
    EValue[] loop = new EValue[1];
    loop[0] = EValue.tupleFrom(loop);
    EvWriter.save(NONE, file);
    for (EValue bad : Arrays.asList(loop[0], EValue.from("\ud800"))) {
      assertThrows(IllegalArgumentException.class, () -> EvWriter.save(bad, file));
    }
    assertEquals(NONE, EvReader.load(file));
    assertEquals(1, folder.getRoot().list().length);
  }

  @Test
  public void aValueThatOutgrowsTheHeapIsRefused() {
    byte[] nones = new byte[5 + (1 << 24)];
    System.arraycopy(new byte[] {11, -128, -128, -128, 8}, 0, nones, 0, 5);
    assertEquals(Kind.LIMIT, assertThrows(DecodeException.class, () -> EValue.fromBytes(nones)).kind);
  }

  @Test
  public void threadsShareAWriterAndADamagedRecordHidesNoOther() throws IOException {
    File file = folder.newFile();
    try (EvWriter writer = new EvWriter(new FileOutputStream(file))) {
      IntStream.range(0, 1000).parallel().forEach(number -> write(writer, EValue.from(number)));
    }
    try (RandomAccessFile damaging = new RandomAccessFile(file, "rw"); EvReader reader = new EvReader(file)) {
      long first = reader.get(0).toLong();
      damaging.seek(40);
      damaging.write(1);
      assertEquals(Kind.CHECKSUM, assertThrows(DecodeException.class, reader::next).kind);
      for (int number = 1; number < 1000; number++) first += reader.next().toLong();
      assertEquals(999 * 500, first);
      assertNull(reader.next());
    }
  }

  @Test
  public void aFileLargerThanOneMappingIsRead() throws IOException {
    File file = folder.newFile();
    EValue record = EValue.from(
        TensorView.wrap(DType.UINT8, ByteBuffer.allocateDirect(7 << 20).put(5, (byte)9), new long[] {7 << 20}, null));
    try (EvWriter writer = new EvWriter(new FileOutputStream(file)); EvReader early = new EvReader(file)) {
      for (int number = 0; number < 40; number++) writer.write(record);
      assertFalse(early.isFinished());
    }
    try (EvReader reader = new EvReader(file)) {
      for (int number = reader.size() - 1; number >= 0; number--)
        assertEquals(9, reader.get(number).toTensor().data().get(5));
    }
  }

  @Test
  public void timeoutsLoseNothingAndALateReplyIsDropped() throws IOException {
    EValue failed = EValue.tupleFrom(EValue.from("KeyError"), EValue.from("x"));
    InputStream replies = new ByteArrayInputStream(messages(
        EValue.tupleFrom(EValue.from(0), NONE), EValue.from("late"), EValue.tupleFrom(EValue.from(1), NONE),
        EValue.from("wanted"), EValue.tupleFrom(EValue.from(2), failed)));
    InputStream slow = new InputStream() {
      private int count;

      @Override
      public int read() throws IOException {
        if (++count == 100) throw new SocketTimeoutException();
        return replies.read();
      }

      @Override
      public int read(byte[] bytes, int at, int size) throws IOException {
        return super.read(bytes, at, 1);
      }
    };
    EvChannel channel = new EvChannel(slow, new ByteArrayOutputStream(), ReadOptions.DEFAULT);
    assertThrows(SocketTimeoutException.class, () -> channel.call(NONE));
    assertEquals("wanted", channel.call(NONE).toStr());
    assertEquals("KeyError", assertThrows(RemoteException.class, () -> channel.call(NONE)).name);
    assertThrows(EOFException.class, channel::recv);
  }

  @Test
  public void onlyBrokenFramingEndsAChannel() throws IOException {
    EValue keys = EValue.dictLongKeyFrom(Collections.singletonMap(1L, NONE));
    EValue envelope =
        EValue.named("ev.shared", EValue.tupleFrom(EValue.from(NONE.toBytes()), EValue.listFrom(new EValue[0])));
    InputStream in = new ByteArrayInputStream(messages(keys, envelope, EValue.from(new byte[999]), NONE));
    EvChannel channel =
        new EvChannel(in, new ByteArrayOutputStream(), ReadOptions.DEFAULT.withMaxKeys(0).withMaxRecordBytes(128));
    assertThrows(DecodeException.class, channel::recv);
    assertEquals(NONE, channel.recv());
    assertSame(assertThrows(DecodeException.class, channel::recv), assertThrows(DecodeException.class, channel::recv));
  }

  private static byte[] messages(EValue... values) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    EvChannel channel = new EvChannel(new ByteArrayInputStream(new byte[0]), out, ReadOptions.DEFAULT);
    for (EValue value : values) channel.send(value);
    return out.toByteArray();
  }

  private static void write(EvWriter writer, EValue value) {
    try {
      writer.write(value);
    } catch (IOException fault) {
      throw new AssertionError(fault);
    }
  }
}
