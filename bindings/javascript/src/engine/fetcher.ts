// Bringing the files of one model into memory.
import { OmniferError } from "../errors.js";
import { download, type Watch } from "./download.js";

export type Located = { path: string } | { url: string } | { bytes: Uint8Array } | { blob: Blob };

export function requireRoom(bytes: number, most: number): void {
  if (bytes <= most) return;
  throw new OmniferError(
    "OUT_OF_MEMORY",
    `the model is too large for WebAssembly's address space: it has ${bytes} bytes or more, and ${most} fit. ` +
      "Quantise it, or run it in Node",
  );
}

export interface Means extends Watch {
  /** Of all the files together. */
  mostBytes: number;
  /** A page has no paths. */
  readFile?: (path: string) => Promise<Uint8Array>;
}

export class Fetcher {
  readonly #files = new Map<Located, Uint8Array>();
  #bytes = 0;

  constructor(private readonly means: Means) {}

  /** Reads a file early, for a later `read`. */
  async prefetch(file: Located): Promise<void> {
    this.#files.set(file, await this.read(file));
  }

  async read(file: Located): Promise<Uint8Array> {
    const early = this.#files.get(file);
    if (early) return early;
    const admit = (size: number) => requireRoom(this.#bytes + size, this.means.mostBytes);
    let bytes: Uint8Array;
    if ("url" in file) {
      bytes = await download(file.url, this.means, admit);
    } else if ("blob" in file) {
      admit(file.blob.size);
      bytes = new Uint8Array(await file.blob.arrayBuffer());
    } else {
      bytes = "bytes" in file ? file.bytes : await (this.means as Required<Means>).readFile(file.path);
    }
    admit(bytes.length);
    this.#bytes += bytes.length;
    return bytes;
  }
}
