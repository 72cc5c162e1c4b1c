// Downloading one file.
import { OmniferError } from "../errors.js";
import type { Progress } from "../types.js";

export interface Watch {
  signal: AbortSignal | undefined;
  onProgress: ((progress: Progress) => void) | undefined;
}

const MILLISECONDS_BETWEEN_REPORTS = 30;

/** With the URL as it was written, before its letters were escaped. */
function unreachable(url: string, reason: string, options?: { cause: unknown }): OmniferError {
  const letters = (escaped: string) =>
    new TextDecoder().decode(Uint8Array.from(escaped.split("%").slice(1), (pair) => Number.parseInt(pair, 16)));
  const readable = url.replace(/(%[89a-f][\da-f])+/gi, letters);
  return new OmniferError("NOT_FOUND", `cannot download "${readable}": ${reason}`, options);
}

async function reaching<T>(url: string, step: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  try {
    return await step;
  } catch (cause) {
    signal?.throwIfAborted();
    const { message, cause: deeper } = cause as Error;
    const reason =
      deeper instanceof Error ? deeper.message : `${message}. Is the server there, and does CORS allow it?`;
    throw unreachable(url, reason, { cause });
  }
}

function allocate(url: string, size: number): Uint8Array {
  try {
    return new Uint8Array(size);
  } catch (cause) {
    throw new OmniferError("OUT_OF_MEMORY", `there is no memory for the ${size} bytes of "${url}"`, { cause });
  }
}

/** `admit` is told each size that the file is known to reach, and throws if that is too much. */
export async function download(
  url: string,
  { signal, onProgress }: Watch,
  admit: (size: number) => void,
): Promise<Uint8Array> {
  const response = await reaching(url, fetch(url, { signal }), signal);
  const reader = (response.body ?? new Blob().stream()).getReader();
  try {
    if (!response.ok) throw unreachable(url, `the server answered with ${response.status}`);
    // The length of a compressed response is not the file's.
    const stated = response.headers.has("content-encoding") ? 0 : Number(response.headers.get("content-length")) || 0;
    admit(stated);
    const head = allocate(url, stated);
    const rest: Uint8Array[] = [];
    let [filled, loaded, reported] = [0, 0, Number.NEGATIVE_INFINITY];
    for (;;) {
      if (performance.now() - reported >= MILLISECONDS_BETWEEN_REPORTS) {
        reported = performance.now();
        onProgress?.({ url, loaded, total: stated > 0 && loaded <= stated ? stated : undefined });
      }
      const { value: chunk } = await reaching(url, reader.read(), signal);
      if (!chunk) break;
      loaded += chunk.length;
      admit(loaded);
      if (loaded > stated) {
        rest.push(chunk);
      } else {
        head.set(chunk, filled);
        filled = loaded;
      }
    }
    onProgress?.({ url, loaded, total: loaded });
    if (rest.length === 0) return head.subarray(0, loaded);
    const whole = allocate(url, loaded);
    let position = 0;
    for (const part of [head.subarray(0, filled), ...rest]) {
      whole.set(part, position);
      position += part.length;
    }
    return whole;
  } finally {
    reader.cancel().catch(() => {}); // It fails again with what has just been thrown.
  }
}
