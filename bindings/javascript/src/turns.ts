// Limiting how much is under way on one model, and knowing when it has ended.
import { invalid } from "./errors.js";

export class Turns {
  #free: number;
  readonly #waiting = new Set<() => void>();
  #unfinished = 0;
  #closing: Promise<void> | undefined;
  #onIdle: (() => void) | undefined;

  constructor(
    private readonly owner: string,
    lanes: number,
  ) {
    this.#free = lanes;
  }

  requireOpen(): void {
    if (this.#closing) throw invalid(`the ${this.owner} is closed`);
  }

  /** Does the work when a lane is free. A signal ends the wait at once. */
  async take<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    this.#unfinished++;
    try {
      if (this.#free > 0) this.#free--;
      else await this.#wait(signal);
      try {
        signal?.throwIfAborted();
        return await work();
      } finally {
        const [next] = this.#waiting;
        if (next) next();
        else this.#free++;
      }
    } finally {
      if (--this.#unfinished === 0) this.#onIdle?.();
    }
  }

  /** Calls `release` once, when all that has been asked for is done. */
  close(release: () => void): Promise<void> {
    this.#closing ??= new Promise<void>((resolve) => {
      if (this.#unfinished === 0) resolve();
      else this.#onIdle = resolve;
    }).then(release);
    return this.#closing;
  }

  #wait(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const end = (): void => {
        this.#waiting.delete(end);
        signal?.removeEventListener("abort", abort);
        resolve();
      };
      const abort = (): void => {
        reject(signal?.reason);
        end();
      };
      this.#waiting.add(end);
      signal?.addEventListener("abort", abort);
    });
  }
}

/** Calls `stop` if the signal comes while the work goes on. A failure after that is the signal's reason. */
export async function stoppable<T>(signal: AbortSignal | undefined, stop: () => void, work: Promise<T>): Promise<T> {
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    return await work;
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}
