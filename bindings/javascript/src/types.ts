// What a session is given, and what it says of itself.
import type { DType } from "./dtypes.js";
import type { Tensor } from "./tensor.js";

/** A file's place or its bytes. A string is a URL in a browser. In Node it is a path, unless it starts with `http`. */
export type Source = string | URL | ArrayBuffer | ArrayBufferView | Blob;

/** How far the download of one file has come. */
export interface Progress {
  /** The model's, or that of a file of its external data. */
  url: string;
  /** The bytes that have arrived. */
  loaded: number;
  /** The file's size. If the server does not tell, it is undefined until the end. */
  total: number | undefined;
}

/** The settings that a session and a generator share. */
export interface EngineOptions {
  /** `"auto"`, the default, is a GPU if one works. One that is asked for and cannot be used is an error. */
  device?: "auto" | "cpu" | "cuda" | `cuda:${number}`;
  /** The types that it computes in. Inputs and outputs keep the model's. */
  precision?: "model" | "strict" | "fp16" | "bf16" | "fp8";
  /** Its share of the CPU's threads. By default, all. */
  threads?: number;
  /** The most bytes that it may take on its device. */
  memoryLimit?: number;
  /** Further runs wait their turn. By default 4 in Node; a page makes one at a time. For a generator, the largest batch. */
  maxConcurrentRuns?: number;
  /** `false` turns off fusion and, on the CPU, runs only the plain kernels. */
  optimize?: boolean;
  /** Times every step, which slows the runs. */
  profile?: boolean;
  /** Makes random operators repeat their numbers in each such session. */
  seed?: number | bigint;
  /** Fixes free sizes, by their names. */
  sizes?: Record<string, number>;
  /** Replaces initialisers with tensors of their type and shape. */
  weights?: Record<string, Tensor>;
  /** In Node, the paths of shared libraries of custom operators. */
  operators?: readonly string[];
  /** For a GPU, the path or the bytes of a file from {@link compile}. By default it is the one beside the model; `""` is none. */
  compiled?: string | Uint8Array;
}

/** The settings of {@link Session.open}. */
export interface SessionOptions extends EngineOptions {
  /** Files of external data, by the model's names for them. */
  externalData?: Record<string, Source>;
  /** Where other files of external data lie. By default, beside the model. */
  externalFolder?: string | URL;
  /** Called as a download goes on. */
  onProgress?: (progress: Progress) => void;
  /** Stops the opening, which then fails with the signal's reason. */
  signal?: AbortSignal;
}

/** The settings of {@link Session.run}. */
export interface RunOptions {
  /** The names to compute, which may be those of inner tensors. By default, all outputs. */
  outputs?: readonly string[];
  /** Stops the run, which then fails with the signal's reason. */
  signal?: AbortSignal;
  /** In milliseconds, from when the run has its turn. */
  timeout?: number;
}

/** What a model declares of an input or an output. */
export interface Port {
  /** The name by which a run knows it. */
  name: string;
  /** As ONNX writes it, such as `tensor(float)`. */
  type: string;
  /** Of the tensor, of a sequence's tensors or of a map's values. */
  dtype: DType | undefined;
  /** A free size is its name, or null. It is undefined if the model does not say. */
  shape: readonly (number | string | null)[] | undefined;
  /** False for an input that may be left out. */
  required: boolean;
}

/** A step that runs on the host. */
export interface HostStep {
  /** The node of the model. */
  node: string;
  /** Why no kernel runs it. */
  reason: string;
}

/** A session's counts so far. */
export interface Statistics {
  /** How often it has run. */
  runs: number;
  /** How often it has been compiled. */
  programs: number;
  /** How often its memory has been laid out. */
  plans: number;
  /** What it takes on its device now. */
  memoryBytes: number;
  /** The most that it has taken. */
  peakMemoryBytes: number;
}
