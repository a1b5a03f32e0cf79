import { bytesOf } from "../values/bytes.js";
import { Incoming } from "./incoming.js";

/** Bytes of which any part can be read. Write one to read from somewhere else, such as a file in Node. */
export interface Source {
  readonly size: number;
  /** The bytes from `start` up to `end`, which are within the size. */
  read(start: number, end: number): Promise<Uint8Array>;
}

export type Place = string | URL | Blob | Uint8Array | ArrayBuffer | Source;

const CHUNK_SIZE = 4 * 2 ** 20;
const PARTIAL_CONTENT = 206;

export async function sourceAt(place: Place, request: RequestInit): Promise<Source> {
  if (typeof place === "string" || place instanceof URL) return serverSource(place, request);
  if (place instanceof Blob) {
    return {
      size: place.size,
      read: async (start, end) => bytesOf(await place.slice(start, end).arrayBuffer()),
    };
  }
  if ("read" in place) return place;
  const bytes = bytesOf(place);
  return { size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

export async function readExactly(source: Source, start: number, end: number): Promise<Uint8Array> {
  const bytes = bytesOf(await source.read(start, end));
  if (bytes.length !== end - start)
    throw new Error(`${end - start} bytes were asked for, and ${bytes.length} came`);
  return bytes;
}

export async function* chunksFrom(source: Source, first: number): AsyncGenerator<Uint8Array> {
  for (let start = first; start < source.size; start += CHUNK_SIZE) {
    yield await readExactly(source, start, Math.min(start + CHUNK_SIZE, source.size));
  }
}

/** Messages leave the URL out, since it may hold a secret. */
async function serverSource(url: string | URL, request: RequestInit): Promise<Source> {
  const first = await fetchRange(url, request, 0, 1);
  const read = async (start: number, end: number): Promise<Uint8Array> => {
    const part = await fetchRange(url, request, start, end);
    if (part.version !== first.version)
      throw new Error("the file has changed on the server since it was opened");
    return part.bytes;
  };
  return { size: first.size, read };
}

async function fetchRange(url: string | URL, request: RequestInit, start: number, end: number) {
  const headers = new Headers(request.headers);
  headers.set("Range", `bytes=${start}-${end - 1}`);
  const response = await fetch(url, { ...request, headers });
  const body = new Incoming(response.body ?? new Blob().stream());
  try {
    const size = totalSizeIn(response, start, end);
    const version = JSON.stringify([
      size,
      response.headers.get("ETag"),
      response.headers.get("Last-Modified"),
    ]);
    return { size, version, bytes: await body.take(end - start + 1) }; // one more shows a body that is too long
  } finally {
    await (response.body?.locked ? body.close() : response.body?.cancel());
  }
}

function totalSizeIn(response: Response, start: number, end: number): number {
  if (!response.ok) throw new Error(`the server answered with the status ${response.status}`);
  if (response.status !== PARTIAL_CONTENT)
    throw new Error("the server does not serve ranges; use a StreamReader");
  const range = response.headers.get("Content-Range");
  if (!range)
    throw new Error("there is no Content-Range; a server of another origin must expose that header");
  const size = new RegExp(`^bytes ${start}-${end - 1}/(\\d+)$`).exec(range)?.[1];
  if (!size) throw new Error("the server answered with another range than was asked for");
  return Number(size);
}
