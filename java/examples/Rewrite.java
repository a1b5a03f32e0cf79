import evalue.codec.EValue;
import evalue.codec.EvReader;
import evalue.codec.EvWriter;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/**
 * rewrite IN OUT: reads every value of a .ev file, or one bare value, and writes it again. On any trouble it exits
 * with 2, and leaves OUT as it was.
 */
public final class Rewrite {
  public static void main(String[] names) {
    try {
      if (names.length != 2) throw new IOException("usage: rewrite IN OUT");
      rewrite(new File(names[0]), new File(names[1]).getAbsoluteFile());
    } catch (IOException trouble) {
      System.err.println("rewrite: " + trouble.getMessage());
      System.exit(2);
    }
  }

  private static void rewrite(File in, File target) throws IOException {
    byte[] bare = bareValue(in);
    File temporary = File.createTempFile(".rewrite", ".tmp", target.getParentFile());
    temporary.deleteOnExit();
    try (OutputStream out = new FileOutputStream(temporary)) {
      if (bare != null) out.write(EValue.fromBytes(bare).toBytes());
      else copyRecords(in, out);
    }
    if (!temporary.renameTo(target)) throw new IOException("cannot replace " + target);
  }

  private static void copyRecords(File in, OutputStream out) throws IOException {
    try (EvReader reader = new EvReader(in); EvWriter writer = new EvWriter(out, reader.metadata())) {
      for (EValue record; (record = reader.next()) != null; ) writer.write(record);
      if (!reader.isFinished()) System.err.println("rewrite: warning: the file is unfinished");
    }
  }

  /** The file's bytes, if they start with a tag. */
  private static byte[] bareValue(File file) throws IOException {
    try (DataInputStream in = new DataInputStream(new FileInputStream(file))) {
      int tag = in.read();
      if (tag < 0 || tag > 15) return null;
      if (file.length() > Math.min(Runtime.getRuntime().maxMemory() / 4, 1 << 30))
        throw new IOException("too large for a bare value");
      byte[] bytes = new byte[(int) file.length()];
      bytes[0] = (byte) tag;
      in.readFully(bytes, 1, bytes.length - 1);
      return bytes;
    }
  }
}
