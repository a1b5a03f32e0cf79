import evalue.codec.EValue;
import evalue.codec.EvChannel;
import evalue.codec.RemoteException;
import evalue.codec.TensorView;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.LinkedHashMap;
import java.util.Map;

/** ask PORT: sends a tensor and some text to the server of examples/java_client.py, and prints its answers. */
public final class Ask {
  public static void main(String[] arguments) throws IOException {
    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    Map<String, EValue> request = new LinkedHashMap<>();
    request.put("text", EValue.from("Grüße, 猫 😺"));
    try (EvChannel server =
             new EvChannel(new Socket(InetAddress.getByName("127.0.0.1"), Integer.parseInt(arguments[0])))) {
      try {
        server.call(EValue.dictStringKeyFrom(request));
      } catch (RemoteException refusal) {
        out.println("Without a tensor: " + refusal.getMessage());
      }
      request.put("matrix", EValue.from(TensorView.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3)));
      Map<String, EValue> reply = server.call(EValue.dictStringKeyFrom(request)).toDictStringKey();
      TensorView transposed = reply.get("transposed").toTensor();
      out.println(reply.get("text").toStr() + " " + transposed + " has " + transposed.asFloatBuffer().get(1) +
                  " at [0, 1]");
    }
  }
}
