/**
 * Reads and writes the .ev format, on Java 8 and Android API 23.
 *
 * <p>An {@link evalue.codec.EValue} is one value. {@link evalue.codec.EvReader} and {@link
 * evalue.codec.EvWriter} take files, and {@link evalue.codec.EvChannel} talks to a Python process. Named
 * values pass through unchecked. Bad bytes always give a {@link evalue.codec.DecodeException}.
 */
package evalue.codec;
