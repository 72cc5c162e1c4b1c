// Runs in Node: on a thread of the addon, or at once where going there and back would take longer than the run.
import type { Description, Model, Question, Request } from "../engine/model.js";
import type { OpenModel } from "../platform.js";
import { Tensor, type Value } from "../tensor.js";
import { stoppable } from "../turns.js";

/** The longest run, in milliseconds, that is made on the event loop's thread. */
const BRIEF = 0.25;
/** After so many milliseconds of such runs in a row, the event loop gets a turn. */
const SLICE = 1;

let sliceStart: number | undefined;
let nextTurn = Promise.resolve();

/** Promises alone would starve timers and sockets in a loop of brief runs. */
function turnIfDue(now: number): Promise<void> | undefined {
  if (sliceStart !== undefined) return now - sliceStart > SLICE ? nextTurn : undefined;
  sliceStart = now;
  nextTurn = new Promise((resolve) =>
    setImmediate(() => {
      sliceStart = undefined;
      resolve();
    }),
  );
  return undefined;
}

/** All that a run's time depends on, if none of its steps is the host's. Undefined if there is more than tensors. */
function signatureOf({ inputs, wanted }: Request): string | undefined {
  let signature = wanted.join("\0");
  for (const [name, value] of inputs) {
    if (!(value instanceof Tensor) || value.dtype === "string") return undefined;
    signature += `\0${name}\0${value.shape}`;
  }
  return signature;
}

export class NodeModel implements OpenModel {
  readonly description: Description;
  readonly #model: Model;
  /** Of the last run, if that was brief. */
  #brief: string | undefined;
  /** False once a step of the host, such as a Loop, is known to let the data decide how long a run takes. */
  #isSteady: boolean;
  #away = 0;

  constructor(model: Model) {
    this.description = model.description;
    this.#model = model;
    this.#isSteady = model.description.device === "cpu";
  }

  async run(request: Request, signal: AbortSignal | undefined): Promise<[string, Value][]> {
    const signature = this.#isSteady ? signatureOf(request) : undefined;
    if (signature === undefined || signature !== this.#brief || this.#away > 0) {
      return this.#model.run(request, (run) => this.#executeAway(run, signature, signal));
    }
    const start = performance.now();
    const outputs = this.#model.run(request, this.#model.library.raw.omf_run_execute);
    const end = performance.now();
    if (end - start > 2 * BRIEF) this.#brief = undefined;
    const turn = turnIfDue(end);
    return turn ? outputs.finally(() => turn) : outputs;
  }

  ask(question: Question): Promise<string> {
    return this.#model.ask(question);
  }

  release(): void {
    this.#model.release();
  }

  async #executeAway(run: number, signature: string | undefined, signal: AbortSignal | undefined): Promise<void> {
    const { raw, later } = this.#model.library;
    const start = performance.now();
    this.#away++;
    try {
      await stoppable(signal, () => raw.omf_run_cancel(run), later.omf_run_execute(run));
    } finally {
      this.#away--;
    }
    const isBrief = signature !== undefined && performance.now() - start < BRIEF && this.#away === 0;
    if (isBrief && raw.omf_session_placement(this.#model.handle) !== "[]") this.#isSteady = false;
    this.#brief = isBrief ? signature : undefined;
  }
}
