// The messages between a page and its worker.
import type { Opening, Question, Request } from "../engine/model.js";
import type { ErrorCode } from "../errors.js";
import type { Progress } from "../types.js";

/** The engine's weights lie in one block, and no block in a 32-bit address space is larger. */
export const MOST_MODEL_BYTES = 2 ** 31 - 1;

/**
 * How a worker that is busy learns that its run is to stop. A page that is not isolated can share no memory, so there it
 * is the URL of a blob, which the page revokes.
 */
export type StopSign = Int32Array | string;

export type Order =
  | { kind: "open"; opening: Opening }
  | { kind: "run"; model: number; request: Request; sign: StopSign | undefined }
  | { kind: "ask"; model: number; question: Question };

/** A model goes by the id of the order that opened it. */
export type ToWorker =
  | { kind: "start"; engine: string; threads: number }
  | { kind: "abort" | "release"; id: number }
  | (Order & { id: number });

export type ToPage =
  | { id: number; kind: "done"; result: unknown }
  | { id: number; kind: "progress"; progress: Progress }
  | { id: number; kind: "failed"; code: ErrorCode; message: string }
  | { id?: undefined; kind: "broken"; code: ErrorCode; message: string };
