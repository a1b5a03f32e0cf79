package evalue.codec;

import java.io.IOException;

/** The bytes break a rule of the format, or ask for more than is allowed. */
public final class DecodeException extends IOException {
  private static final long serialVersionUID = 1;

  /** The specification's kinds of refusal. */
  public enum Kind { TRUNCATED, CHECKSUM, LIMIT, UNSUPPORTED, INVALID }

  /** Why the bytes were refused. */
  public final Kind kind;

  DecodeException(Kind kind, String reason) {
    super(reason);
    this.kind = kind;
  }

  static void require(boolean holds, String otherwise) throws DecodeException {
    require(holds, Kind.INVALID, otherwise);
  }

  static void require(boolean holds, Kind kind, String otherwise) throws DecodeException {
    if (!holds) throw new DecodeException(kind, otherwise);
  }

  static DecodeException noMemory() {
    return new DecodeException(Kind.LIMIT, "there is not enough memory for the value");
  }

  DecodeException in(String place) {
    DecodeException placed = new DecodeException(kind, place + ": " + getMessage());
    placed.setStackTrace(getStackTrace());
    return placed;
  }
}
