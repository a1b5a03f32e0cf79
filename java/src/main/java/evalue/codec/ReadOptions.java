package evalue.codec;

/** What a reader accepts. It is immutable: each {@code with} method gives a changed copy. */
public final class ReadOptions {
  /** Expands one zstd frame. With zstd-jni, it is {@code Zstd::decompress}. */
  public interface Decompressor {
    /** Returns the frame's content, or throws if that would have more than {@code size} bytes. */
    byte[] decompress(byte[] frame, int size) throws Exception;
  }

  /** No zstd, 256 MiB for a record, and 2^20 int keys. */
  public static final ReadOptions DEFAULT = new ReadOptions(null, 256 << 20, 1 << 20);

  final Decompressor zstd;
  final int maxRecordBytes;
  final int maxKeys;

  private ReadOptions(Decompressor zstd, int maxRecordBytes, int maxKeys) {
    this.zstd = zstd;
    this.maxRecordBytes = maxRecordBytes;
    this.maxKeys = maxKeys;
  }

  /** Reads compressed records and packs, which are otherwise unsupported. */
  public ReadOptions withZstd(Decompressor zstd) {
    return new ReadOptions(zstd, maxRecordBytes, maxKeys);
  }

  /** Bounds what a message, or a record's compressed data, may claim. A file is bounded by its own size. */
  public ReadOptions withMaxRecordBytes(int maxRecordBytes) {
    return new ReadOptions(zstd, maxRecordBytes, maxKeys);
  }

  /** Bounds the entries of a dict with int keys, since those can be chosen to collide. */
  public ReadOptions withMaxKeys(int maxKeys) {
    return new ReadOptions(zstd, maxRecordBytes, maxKeys);
  }
}
