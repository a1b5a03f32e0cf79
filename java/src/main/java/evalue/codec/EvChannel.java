package evalue.codec;

import static evalue.codec.DecodeException.require;

import evalue.codec.DecodeException.Kind;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.ByteBuffer;

/**
 * Values to and from a Python process's {@code ev.ipc}. Threads may share it.
 *
 * <p>Use {@link #call} for {@code ev.ipc.serve}, and {@link #send} and {@link #recv} for a plain channel. When a
 * socket's timeout passes, nothing is lost. Only damaged framing ends the channel.
 */
public final class EvChannel implements Closeable {
  private final InputStream in;
  private final FrameEncoder frames;
  private final ReadOptions options;
  private final FrameDecoder decoder;
  private final byte[] piece = new byte[Frames.PIECE_SIZE];
  private ByteBuffer arrived = ByteBuffer.allocate(Frames.HEADER_SIZE); // of the header, then of its frame
  private Frames.Header header;
  private DecodeException failure;
  private long calls, resultOf = -1;

  /** Takes over a connected socket, which may be an {@code SSLSocket}. */
  public EvChannel(Socket socket) throws IOException {
    this(socket.getInputStream(), socket.getOutputStream(), ReadOptions.DEFAULT);
    socket.setTcpNoDelay(true);
  }

  /** Takes over two streams, such as those of a subprocess, or of Android's {@code LocalSocket}. */
  public EvChannel(InputStream in, OutputStream out, ReadOptions options) {
    this.in = in;
    this.options = options;
    frames = new FrameEncoder(out);
    decoder = new FrameDecoder(options);
  }

  /** Sends a value. Its tensors may be changed once this returns. */
  public void send(EValue value) throws IOException {
    synchronized (frames) {
      frames.write(Frames.RECORD, value);
      frames.out.flush();
    }
  }

  /**
   * Waits for the next value.
   *
   * @throws EOFException if the peer has closed the channel
   */
  public synchronized EValue recv() throws IOException {
    if (failure != null) throw failure;
    try {
      return unwrapped(receive());
    } catch (DecodeException fault) {
      if (arrived.position() > 0 || fault.kind == Kind.CHECKSUM) failure = fault;
      throw fault;
    }
  }

  /**
   * Sends a request to {@code ev.ipc.serve}, and waits for its reply. Calls take turns, and the late reply to one that
   * timed out is dropped.
   *
   * @throws RemoteException if the handler raised an exception
   */
  public synchronized EValue call(EValue request) throws IOException {
    send(request);
    for (long number = calls++; ; ) {
      if (resultOf < 0) readOutcome(number);
      if (resultOf < 0) continue;
      boolean isWanted = resultOf == number;
      try {
        EValue result = recv();
        resultOf = -1;
        if (isWanted) return result;
      } catch (DecodeException fault) {
        resultOf = -1;
        if (isWanted || failure != null) throw fault;
      }
    }
  }

  /** Closes both streams. Tensors that were received stay valid. */
  @Override
  public void close() throws IOException {
    try {
      frames.out.close();
    } finally {
      in.close();
    }
  }

  private void readOutcome(long wanted) throws IOException {
    try {
      EValue[] reply = recv().toTuple();
      if (reply[1].isNull()) resultOf = reply[0].toLong();
      else if (reply[0].toLong() == wanted)
        throw new RemoteException(reply[1].toTuple()[0].toStr(), reply[1].toTuple()[1].toStr());
    } catch (IllegalStateException | IndexOutOfBoundsException fault) {
      throw new DecodeException(Kind.INVALID, "the peer does not answer as ev.ipc.serve does");
    }
  }

  private EValue receive() throws IOException {
    fill();
    if (header == null) {
      header = new Frames.Header(arrived.array(), Frames.HEADER_SIZE);
      require(header.kind == Frames.RECORD, "a channel carries only record frames");
      require(header.size <= options.maxRecordBytes, Kind.LIMIT, "a message claims more than ReadOptions allow");
      try {
        arrived = Layout.allocate((int) header.size).put(arrived.array());
      } catch (OutOfMemoryError shortage) {
        throw DecodeException.noMemory();
      }
      fill();
    }
    Frames.Header whole = header;
    Source frame = new Source(arrived);
    header = null;
    arrived = ByteBuffer.allocate(Frames.HEADER_SIZE);
    return decoder.decode(whole, frame, 0);
  }

  private void fill() throws IOException {
    while (arrived.hasRemaining()) {
      int count = in.read(piece, 0, Math.min(piece.length, arrived.remaining()));
      if (count < 0 && arrived.position() == 0) throw new EOFException("the other end has closed the channel");
      require(count >= 0, Kind.TRUNCATED, "the other end has gone in the middle of a message");
      arrived.put(piece, 0, count);
    }
  }

  /** A peer that offers shared memory puts its first message in an envelope. */
  private EValue unwrapped(EValue message) throws DecodeException {
    if (!message.isNamed() || !message.name().equals("ev.shared")) return message;
    try {
      EValue[] parts = message.toNamedValue().toTuple();
      require(parts[1].toLongList().length == 0, Kind.UNSUPPORTED,
              "tensors came in shared memory; turn that off in Python");
      return EValue.fromBytes(parts[0].toByteString(), options);
    } catch (IllegalStateException | IndexOutOfBoundsException fault) {
      return message;
    }
  }
}
