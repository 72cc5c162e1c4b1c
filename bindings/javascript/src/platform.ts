// What the package needs of Node or of a browser. "#platform" is one of the two.
import type { Library } from "./engine/library.js";
import type { Description, Opening, Question, Request } from "./engine/model.js";
import type { Value } from "./tensor.js";
import type { Progress } from "./types.js";

export interface OpenModel {
  description: Description;
  run(request: Request, signal: AbortSignal | undefined): Promise<[string, Value][]>;
  ask(question: Question): Promise<string>;
  /** Nothing is under way by then. */
  release(): void;
}

export interface Platform {
  /** How many runs of one session go on at once, if so many are asked for. */
  lanes(wanted: number | undefined): number;
  /** A URL, or a path. */
  locate(place: string | URL): URL | string;
  open(opening: Opening, signal?: AbortSignal, onProgress?: (progress: Progress) => void): Promise<OpenModel>;
  /** The library on this thread. A browser has none, and says that `what` needs Node. */
  library(what: string): Library;
}
