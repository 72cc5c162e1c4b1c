/// <reference lib="esnext.disposable" preserve="true" />
// Language models.
import { platform } from "#platform";
import * as check from "./checks.js";
import type { Library } from "./engine/library.js";
import { ENGINE_OPTIONS, withOptions } from "./engine/options.js";
import { lending, take } from "./engine/values.js";
import { invalid } from "./errors.js";
import { Generation, type GenerationOptions } from "./generation.js";
import { parseReport } from "./reports.js";
import { revive, Tensor } from "./tensor.js";
import { Turns } from "./turns.js";
import type { EngineOptions } from "./types.js";

/** A turn of a conversation. The chat template sees any further properties too. */
export interface Message {
  /** Such as `system`, `user` or `assistant`. */
  role: string;
  /** What is said. */
  content?: unknown;
}

/** A generator's counts so far. */
export interface GeneratorStatistics {
  /** The steps of the model. */
  runs: number;
  /** The tokens of prompts that it has read. */
  readTokens: number;
  /** Those that it found in its cache. */
  reusedTokens: number;
  /** The tokens that it has made. */
  generatedTokens: number;
  /** The most generations in one step. */
  largestBatch: number;
  /** What it takes on its device now. */
  memoryBytes: number;
  /** The most that it has taken. */
  peakMemoryBytes: number;
}

/** The threads that wait on one generator. One step serves all generations, so a few are enough. */
const LANES = 16;

const forgotten = new FinalizationRegistry((close: () => void) => close());
const closer =
  (turns: Turns, { raw }: Library, handle: number) =>
  () =>
    turns.close(() => raw.omf_generator_release(handle));

/** A language model with its tokenizer and its cache. Generations that are read at once share its steps. It needs Node. */
export class Generator {
  /** Where the model really runs: `cpu` or `cuda:N`. */
  readonly device: string;
  readonly #library: Library;
  readonly #handle: number;
  readonly #turns = new Turns("generator", LANES);
  readonly #close: () => Promise<void>;

  private constructor(library: Library, handle: number) {
    this.device = library.raw.omf_generator_device(handle);
    this.#library = library;
    this.#handle = handle;
    this.#close = closer(this.#turns, library, handle);
    forgotten.register(this, this.#close, this);
  }

  /** Opens a model's folder, as onnxruntime-genai or optimum writes it, or one variant by its ONNX file. */
  static async open(folder: string | URL, options: EngineOptions = {}): Promise<Generator> {
    const library = platform.library("a Generator");
    check.knownKeys(options, ENGINE_OPTIONS);
    const path = platform.locate(folder);
    if (typeof path !== "string") throw invalid(`a generator opens a folder on this machine, not ${path}`);
    const open = (settings: number) => library.later.omf_generator_open(check.text("the folder", path), settings);
    return new Generator(library, await withOptions(library, options, open));
  }

  /** Answers a conversation. `variables` are further values for the chat template, such as `tools`. */
  chat(
    messages: readonly Message[],
    { variables = {}, ...options }: GenerationOptions & { variables?: Record<string, unknown> } = {},
  ): Generation {
    const all = [...check.entries("variables", variables), ["messages", check.list("the messages", messages)]];
    return this.#ask(options, (generation) => {
      for (const [name, value] of all) {
        const json = JSON.stringify(value ?? null);
        this.#library.raw.omf_generation_set_template_variable(generation, check.text("a variable", name), json);
      }
    });
  }

  /**
   * Goes on from a text or from token ids. An encoder-decoder answers the prompt. `features` are the input of an encoder
   * that takes floats, such as Whisper's spectrogram; the prompt, which may be `[]`, then starts the decoder.
   */
  complete(
    prompt: string | readonly number[],
    { features, ...options }: GenerationOptions & { features?: Tensor } = {},
  ): Generation {
    const { raw } = this.#library;
    return this.#ask(options, (to) => {
      if (features) lending(this.#library, revive(features), (value) => raw.omf_generation_set_features(to, value));
      if (typeof prompt === "string") return raw.omf_generation_set_prompt(to, check.text("the prompt", prompt));
      lending(this.#library, new Tensor(prompt, undefined, "int64"), (ids) => raw.omf_generation_set_tokens(to, ids));
    });
  }

  /** The tokens that a text has as a prompt. */
  encode(text: string): number[] {
    this.#turns.requireOpen();
    const tokens = take(
      this.#library,
      this.#library.raw.omf_generator_encode(this.#handle, check.text("the text", text)),
    );
    return Array.from((tokens as Tensor).data as BigInt64Array, Number);
  }

  /** The text of tokens, without the special ones. */
  decode(tokens: readonly number[]): string {
    this.#turns.requireOpen();
    const decode = (ids: number) => this.#library.raw.omf_generator_decode(this.#handle, ids);
    return lending(this.#library, new Tensor(tokens, undefined, "int64"), decode);
  }

  /** The counts of steps and tokens, and the memory that it takes. */
  statistics(): GeneratorStatistics {
    this.#turns.requireOpen();
    return parseReport(this.#library.raw.omf_generator_statistics(this.#handle));
  }

  /** Gives up the model. Generations that were asked for may still be read. */
  close(): Promise<void> {
    forgotten.unregister(this);
    return this.#close();
  }

  /** Closes the generator at the end of an `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #ask(options: GenerationOptions, ask: (generation: number) => void): Generation {
    this.#turns.requireOpen();
    return new Generation(this.#library, this.#turns, this.#handle, options, ask);
  }
}
