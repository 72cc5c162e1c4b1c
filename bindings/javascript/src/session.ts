/// <reference lib="esnext.disposable" preserve="true" />
// An open model.
import { platform } from "#platform";
import * as check from "./checks.js";
import type { Located } from "./engine/fetcher.js";
import type { Question } from "./engine/model.js";
import { ENGINE_OPTIONS } from "./engine/options.js";
import { invalid, OmniferError } from "./errors.js";
import type { OpenModel } from "./platform.js";
import { parseReport } from "./reports.js";
import { revive, type Tensor, type Value } from "./tensor.js";
import { Turns } from "./turns.js";
import type { HostStep, Port, RunOptions, SessionOptions, Source, Statistics } from "./types.js";

const OPTIONS = [...ENGINE_OPTIONS, "externalData", "externalFolder", "onProgress", "signal"];
const RUN_OPTIONS = ["outputs", "signal", "timeout"];

/** Frees the model of a session that was never closed. */
const forgotten = new FinalizationRegistry((close: () => void) => close());
const closer = (turns: Turns, model: OpenModel) => () => turns.close(() => model.release());

function locate(name: string, source: Source): Located {
  if (typeof source === "string" || source instanceof URL) {
    const place = platform.locate(source);
    return typeof place === "string" ? { path: check.text(name, place) } : { url: place.href };
  }
  if (ArrayBuffer.isView(source)) return { bytes: new Uint8Array(source.buffer, source.byteOffset, source.byteLength) };
  if (source instanceof Blob) return { blob: source };
  if (typeof source?.byteLength === "number") return { bytes: new Uint8Array(source) };
  throw invalid(`${name} must be a path, a URL or bytes, not ${check.describe(source)}`);
}

function reviveNamed(role: string, [name, value]: [string, unknown]): [string, Value] {
  try {
    return [check.text("a name", name), revive(value)];
  } catch (error) {
    throw error instanceof OmniferError ? invalid(`${role} "${name}": ${error.message}`) : error;
  }
}

/** An open model. Open it once, and run it as often as you like. */
export class Session {
  /** What the model declares of its inputs. */
  readonly inputs: readonly Port[];
  /** What the model declares of its outputs. */
  readonly outputs: readonly Port[];
  /** The model's properties. The standard ones start with `onnx.`. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Where the model really runs: `cpu` or `cuda:N`. */
  readonly device: string;
  readonly #model: OpenModel;
  readonly #turns: Turns;
  readonly #close: () => Promise<void>;

  private constructor(model: OpenModel, lanes: number) {
    this.inputs = model.description.inputs;
    this.outputs = model.description.outputs;
    this.metadata = model.description.metadata;
    this.device = model.description.device;
    this.#model = model;
    this.#turns = new Turns("session", lanes);
    this.#close = closer(this.#turns, model);
    forgotten.register(this, this.#close, this);
  }

  /** Opens an ONNX model from a path, a URL or its bytes. */
  static async open(model: Source, options: SessionOptions = {}): Promise<Session> {
    check.knownKeys(options, OPTIONS);
    const { externalData = {}, externalFolder, onProgress, signal, maxConcurrentRuns, ...engine } = options;
    const lanes = platform.lanes(check.count("maxConcurrentRuns", maxConcurrentRuns ?? 0) || undefined);
    const given = check.entries("externalData", externalData);
    const opening = {
      model: locate("a model", model),
      externalData: given.map(([name, source]): [string, Located] => [name, locate(`"${name}"`, source)]),
      externalFolder: externalFolder === undefined ? undefined : locate("externalFolder", externalFolder),
      options: engine,
    };
    signal?.throwIfAborted();
    const session = new Session(await platform.open(opening, signal, onProgress), lanes);
    if (!signal?.aborted) return session;
    await session.close();
    throw signal.reason;
  }

  /**
   * Runs the model, and gives its outputs by name. The inputs are borrowed: until the promise has settled, do not change
   * their arrays or transfer their buffers.
   * @typeParam Outputs - Name it for a model that gives more than tensors.
   */
  async run<Outputs extends Record<string, Value> = Record<string, Tensor>>(
    inputs: Readonly<Record<string, Value | undefined>> = {},
    options: RunOptions = {},
  ): Promise<Outputs> {
    this.#turns.requireOpen();
    check.knownKeys(options, RUN_OPTIONS);
    const { outputs = [], signal, timeout = 0 } = options;
    const given = check.entries("the inputs", inputs);
    const wanted = check.list("outputs", outputs).map((name) => check.text("an output's name", name));
    if (!(check.real("timeout", timeout) >= 0)) throw invalid(`timeout must be 0 or more milliseconds, not ${timeout}`);
    // The tensors are checked last of all, so that no buffer can be lost while the run waits for its turn.
    const run = () =>
      this.#model.run({ inputs: given.map((each) => reviveNamed("input", each)), wanted, timeout }, signal);
    return Object.fromEntries(await this.#turns.take(run, signal)) as Outputs;
  }

  /** The counts of runs and compilations, and the memory that it takes. */
  async statistics(): Promise<Statistics> {
    return parseReport(await this.#ask("statistics"));
  }

  /** The steps so far that run on the host and not in a kernel, and why. */
  async placement(): Promise<HostStep[]> {
    return JSON.parse(await this.#ask("placement"));
  }

  /** With the option `profile`, the steps timed since the last call. Saved as JSON, Perfetto opens it. */
  async profile(): Promise<object> {
    return JSON.parse(await this.#ask("profile"));
  }

  /** Gives back the memory that no run is using. */
  async trim(): Promise<void> {
    await this.#ask("trim");
  }

  /** Frees the model, once the runs that have been asked for are done. Outputs stay valid. */
  close(): Promise<void> {
    forgotten.unregister(this);
    return this.#close();
  }

  /** Closes the session at the end of an `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #ask(question: Question): Promise<string> {
    this.#turns.requireOpen();
    return this.#turns.take(() => this.#model.ask(question));
  }
}
