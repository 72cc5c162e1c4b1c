// Options, as the engine takes them.
import * as check from "../checks.js";
import { naturalType } from "../dtypes.js";
import { revive } from "../tensor.js";
import type { EngineOptions } from "../types.js";
import type { Library } from "./library.js";
import { lending } from "./values.js";

const MOST_INT = 2 ** 31 - 1;

type Setter = (library: Library, options: number, value: unknown, name: string) => void;

const SETTERS: Record<keyof EngineOptions, Setter> = {
  device: ({ raw }, to, value, name) => raw.omf_options_set_device(to, check.text(name, value)),
  precision: ({ raw }, to, value, name) => raw.omf_options_set_precision(to, check.text(name, value)),
  threads: ({ raw }, to, value, name) => raw.omf_options_set_threads(to, check.count(name, value, MOST_INT)),
  memoryLimit: ({ raw }, to, value, name) => raw.omf_options_set_memory_limit(to, check.count(name, value)),
  maxConcurrentRuns: ({ raw }, to, value, name) =>
    raw.omf_options_set_max_concurrent_runs(to, check.count(name, value, MOST_INT)),
  optimize: ({ raw }, to, value, name) => raw.omf_options_set_optimize(to, check.flag(name, value)),
  profile: ({ raw }, to, value, name) => raw.omf_options_set_profile(to, check.flag(name, value)),
  seed: ({ raw }, to, value, name) => raw.omf_options_set_seed(to, check.seed(name, value)),
  sizes: ({ raw }, to, value, name) => {
    for (const [key, size] of check.entries(name, value as Record<string, unknown>)) {
      raw.omf_options_fix_size(to, check.text("a size's name", key), check.count(`the size "${key}"`, size));
    }
  },
  weights: (library, to, value, name) => {
    for (const [key, tensor] of check.entries(name, value as Record<string, unknown>)) {
      const set = (handle: number) => library.raw.omf_options_set_weight(to, check.text("a name", key), handle, 0);
      lending(library, revive(tensor), set);
    }
  },
  operators: ({ raw }, to, value, name) => {
    for (const path of check.list(name, value))
      raw.omf_options_load_operators(to, check.text("a library's path", path));
  },
  compiled: ({ raw }, to, value, name) =>
    naturalType(value) === "uint8"
      ? raw.omf_options_set_compiled_bytes(to, value as Uint8Array)
      : raw.omf_options_set_compiled_file(to, check.text(`${name}, unless it is a Uint8Array,`, value)),
};

export const ENGINE_OPTIONS = Object.keys(SETTERS) as (keyof EngineOptions)[];

export async function withOptions<T>(
  library: Library,
  options: EngineOptions,
  use: (handle: number) => Promise<T>,
): Promise<T> {
  const handle = library.raw.omf_options_create();
  try {
    for (const name of ENGINE_OPTIONS) {
      if (options[name] !== undefined) SETTERS[name](library, handle, options[name], name);
    }
    return await use(handle);
  } finally {
    library.raw.omf_options_release(handle);
  }
}
