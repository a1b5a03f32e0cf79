/** Why bytes are refused. The specification defines the five kinds. */
export type Refusal = "truncated" | "checksum" | "limit" | "unsupported" | "invalid";

/** The bytes are not a value or a file that can be read. */
export class DecodeError extends Error {
  override readonly name = "DecodeError";

  constructor(
    readonly kind: Refusal,
    message: string,
  ) {
    super(message);
  }
}

/** A value cannot be stored as it is. */
export class EncodeError extends Error {
  override readonly name = "EncodeError";
  /** The keys and indices that lead to it. */
  readonly path: (string | number | bigint)[] = [];
}

export function refuse(kind: Refusal, message: string): never {
  throw new DecodeError(kind, message);
}

export function refuseNewer(what: string): never {
  refuse("unsupported", `${what}: written by a newer version, or damaged`);
}

/** Do `work`, and have a refusal say where it was. */
export function within<T>(place: () => string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw placed(error, place());
  }
}

export function placed(error: unknown, place: string): unknown {
  if (error instanceof DecodeError) error.message = `${place}: ${error.message}`;
  return error;
}
