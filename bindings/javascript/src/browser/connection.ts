// A page's worker: starting it, matching its answers to the orders, and ending it.
import { invalid, OmniferError } from "../errors.js";
import type { Progress } from "../types.js";
import type { Order, ToPage, ToWorker } from "../worker/protocol.js";

const MOST_THREADS = 8;
/** WebAssembly's memory never shrinks, so a worker that has had no model for so many milliseconds is ended. */
const IDLE = 3000;
/** A module whose one function has a `f32x4.relaxed_madd`. */
const RELAXED_PROBE = "AGFzbQEAAAABBQFgAAF7AwIBAAoTAREAQQD9D0EA/Q9BAP0P/YUCCw==";

// Bundlers look for just this form of URL, and copy the file.
function engineUrl(): URL {
  const hasRelaxedSimd = WebAssembly.validate(Uint8Array.from(atob(RELAXED_PROBE), (letter) => letter.charCodeAt(0)));
  return hasRelaxedSimd ? new URL("./engine_relaxed.wasm", import.meta.url) : new URL("./engine.wasm", import.meta.url);
}

function startWorker(script: URL): Worker {
  if (script.origin === location.origin) return new Worker(script);
  // A worker must have the page's origin, but may import from a CDN.
  const loader = new Blob([`importScripts(${JSON.stringify(script.href)})`], { type: "text/javascript" });
  return new Worker(URL.createObjectURL(loader));
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onProgress: ((progress: Progress) => void) | undefined;
}

export class Connection {
  static #current: Connection | undefined;
  readonly #worker: Worker;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #users = 0;
  #idle: ReturnType<typeof setTimeout> | undefined;
  #failure: OmniferError | undefined;

  private constructor() {
    const script = new URL("./worker.js", import.meta.url);
    this.#worker = startWorker(script);
    this.#worker.onmessage = ({ data }: MessageEvent<ToPage>) => this.#receive(data);
    this.#worker.onerror = ({ message }) =>
      this.#end(
        message
          ? new OmniferError("INTERNAL", `Omnifer's worker has failed: ${message}`)
          : new OmniferError(
              "NOT_FOUND",
              `cannot start a worker from "${script}". It must be served, with the page's Cross-Origin-Embedder-Policy`,
            ),
      );
    const threads = crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, MOST_THREADS) : 1;
    this.tell({ kind: "start", engine: engineUrl().href, threads });
  }

  /** The page's one connection, which lasts until each who has joined has left. */
  static join(): Connection {
    Connection.#current ??= new Connection();
    clearTimeout(Connection.#current.#idle);
    Connection.#current.#users++;
    return Connection.#current;
  }

  leave(): void {
    if (--this.#users === 0) this.#idle = setTimeout(() => this.#end(invalid("the worker has ended")), IDLE);
  }

  tell(message: ToWorker): void {
    this.#worker.postMessage(message);
  }

  order<T>(order: Order, onProgress?: (progress: Progress) => void): { id: number; answer: Promise<T> } {
    const id = ++this.#lastId;
    const answer = new Promise<T>((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      try {
        this.tell({ ...order, id });
      } catch (cause) {
        throw invalid(`something that was given cannot be sent to the worker: ${cause}`);
      }
      this.#pending.set(id, { resolve, reject, onProgress });
    });
    return { id, answer };
  }

  #receive(message: ToPage): void {
    if (message.kind === "broken") {
      this.#end(new OmniferError(message.code, message.message));
      return;
    }
    const pending = this.#pending.get(message.id);
    if (message.kind !== "progress") this.#pending.delete(message.id);
    if (message.kind === "progress") pending?.onProgress?.(message.progress);
    else if (message.kind === "done") pending?.resolve(message.result);
    else pending?.reject(new OmniferError(message.code, message.message));
  }

  /** The next session gets a new worker. */
  #end(failure: OmniferError): void {
    if (Connection.#current === this) Connection.#current = undefined;
    this.#failure ??= failure;
    this.#worker.terminate();
    for (const pending of this.#pending.values()) pending.reject(failure);
    this.#pending.clear();
  }
}
