package evalue.codec;

import java.io.IOException;

/** The server's handler raised an exception, or the request was not of its type. Other calls are not affected. */
public final class RemoteException extends IOException {
  private static final long serialVersionUID = 1;

  /** The name of the exception's class in Python, such as {@code ValidationError}. */
  public final String name;

  RemoteException(String name, String message) {
    super(name + ": " + message);
    this.name = name;
  }
}
