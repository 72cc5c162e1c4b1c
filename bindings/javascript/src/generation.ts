// A request to a generator, and the pieces that answer it.
import * as check from "./checks.js";
import type { Library } from "./engine/library.js";
import type { Raw } from "./engine/raw.g.js";
import { take } from "./engine/values.js";
import { invalid } from "./errors.js";
import type { Tensor } from "./tensor.js";
import { stoppable, type Turns } from "./turns.js";

/** How to answer. A setting that is left out is the model folder's. */
export interface GenerationOptions {
  /** The most tokens to make. */
  maxTokens?: number;
  /** Divides the logits; 0 takes the likeliest token. */
  temperature?: number;
  /** Draws from the likeliest so many. */
  topK?: number;
  /** Draws from the fewest likeliest tokens that together have this probability. */
  topP?: number;
  /** Draws from the tokens that have this share of the likeliest one's probability. */
  minP?: number;
  /** Above 1, makes the tokens of the prompt and of the text so far less likely. */
  repetitionPenalty?: number;
  /** Makes the draws repeat. */
  seed?: number | bigint;
  /** A string, or several, before which the text ends. */
  stop?: string | readonly string[];
  /** Allows only JSON that fits this schema. */
  jsonSchema?: object | string;
  /** Allows only a text that this expression matches as a whole. It has the syntax of Rust's `regex` crate. */
  regex?: string;
  /** Gives each piece its log-probability. */
  logProbabilities?: boolean;
  /** Stops the generation. Reading it then fails with the signal's reason. */
  signal?: AbortSignal;
}

/** What one token adds. */
export interface Piece {
  /** Whole characters, so it may be empty. */
  text: string;
  /** The token's id. */
  token: number;
  /** By the model alone, if it was asked for. */
  logProbability: number | undefined;
}

/** The model or a constraint ended the text, a stop string came, `maxTokens` were made, or the context is full. */
export type FinishReason = "end" | "stop" | "length" | "context";

type Setter = (raw: Raw, generation: number, value: unknown, name: string) => void;

const SETTERS: Record<Exclude<keyof GenerationOptions, "signal">, Setter> = {
  maxTokens: (raw, to, value, name) => raw.omf_generation_set_max_tokens(to, check.count(name, value)),
  temperature: (raw, to, value, name) => raw.omf_generation_set_temperature(to, check.real(name, value)),
  topK: (raw, to, value, name) => raw.omf_generation_set_top_k(to, check.count(name, value)),
  topP: (raw, to, value, name) => raw.omf_generation_set_top_p(to, check.real(name, value)),
  minP: (raw, to, value, name) => raw.omf_generation_set_min_p(to, check.real(name, value)),
  repetitionPenalty: (raw, to, value, name) => raw.omf_generation_set_repetition_penalty(to, check.real(name, value)),
  seed: (raw, to, value, name) => raw.omf_generation_set_seed(to, check.seed(name, value)),
  stop: (raw, to, value, name) => {
    for (const text of [value].flat()) raw.omf_generation_add_stop(to, check.text(name, text));
  },
  jsonSchema: (raw, to, value, name) =>
    raw.omf_generation_set_json_schema(to, check.text(name, typeof value === "string" ? value : JSON.stringify(value))),
  regex: (raw, to, value, name) => raw.omf_generation_set_regex(to, check.text(name, value)),
  logProbabilities: (raw, to, value, name) => raw.omf_generation_set_log_probabilities(to, check.flag(name, value)),
};

const dropped = new FinalizationRegistry((release: () => void) => release());
const releaser = (raw: Raw, handle: number) => () => raw.omf_generation_release(handle);

/** An answer, which is made as it is read. Read it once, with `for await` or {@link text}. Leaving the loop stops it. */
export class Generation implements AsyncIterable<Piece> {
  /** Why the text ended, from its last piece on. */
  finishReason: FinishReason | undefined;
  /** The prompt's tokens, once reading has begun. */
  promptTokens: number[] = [];
  readonly #library: Library;
  readonly #turns: Turns;
  readonly #handle: number;
  readonly #signal: AbortSignal | undefined;
  #isRead = false;

  /** @internal */
  constructor(
    library: Library,
    turns: Turns,
    generator: number,
    options: GenerationOptions,
    ask: (to: number) => void,
  ) {
    check.knownKeys(options, [...Object.keys(SETTERS), "signal"]);
    this.#library = library;
    this.#turns = turns;
    this.#signal = options.signal;
    this.#handle = library.raw.omf_generation_create(generator);
    dropped.register(this, releaser(library.raw, this.#handle), this);
    ask(this.#handle);
    for (const [name, set] of Object.entries(SETTERS)) {
      const value = options[name as keyof typeof SETTERS];
      if (value !== undefined) set(library.raw, this.#handle, value, name);
    }
  }

  /** Gives a piece for each token. */
  async *[Symbol.asyncIterator](): AsyncIterator<Piece> {
    if (this.#isRead) throw invalid("a generation can be read only once");
    this.#isRead = true;
    const { raw, later } = this.#library;
    const [handle, signal] = [this.#handle, this.#signal];
    const step = (call: (generation: number) => Promise<void>) =>
      this.#turns.take(() => stoppable(signal, () => raw.omf_generation_cancel(handle), call(handle)), signal);
    try {
      await step(later.omf_generation_start);
      const prompt = take(this.#library, raw.omf_generation_prompt(handle)) as Tensor;
      this.promptTokens = Array.from(prompt.data as BigInt64Array, Number);
      while (this.finishReason === undefined) {
        await step(later.omf_generation_advance);
        const token = raw.omf_generation_token(handle);
        if (token < 0) continue;
        this.finishReason = (raw.omf_generation_finish_reason(handle) as FinishReason) || undefined;
        const logarithm = raw.omf_generation_log_probability(handle);
        const logProbability = Number.isNaN(logarithm) ? undefined : logarithm;
        yield { text: raw.omf_generation_text(handle), token, logProbability };
      }
    } finally {
      dropped.unregister(this);
      raw.omf_generation_release(handle);
    }
  }

  /** Reads the whole text. */
  async text(): Promise<string> {
    let whole = "";
    for await (const piece of this) whole += piece.text;
    return whole;
  }
}
