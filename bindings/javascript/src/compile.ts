// Compiling a model's GPU kernels ahead.
import { platform } from "#platform";
import * as check from "./checks.js";
import { ENGINE_OPTIONS, withOptions } from "./engine/options.js";
import { lending } from "./engine/values.js";
import { parseReport } from "./reports.js";
import { revive, type Value } from "./tensor.js";
import type { EngineOptions } from "./types.js";

/** The settings of {@link compile}. The file serves sessions that have its `precision`, `optimize` and `sizes`. */
export interface CompileOptions extends EngineOptions {
  /** Such as `["sm_80", "sm_90"]`. By default, this machine's. */
  gpus?: readonly string[];
  /** By default beside the model, where sessions look. */
  file?: string;
  /** Each is a run's inputs. They are borrowed, and are warmed up if this machine has one of the GPUs. */
  examples?: readonly Readonly<Record<string, Value>>[];
}

/** What {@link compile} has written. */
export interface CompileReport {
  /** The file's path. */
  file: string;
  /** Its size. */
  bytes: number;
  /** Where a run that is unlike the examples may need a kernel that the file lacks. */
  gaps: string[];
  [more: string]: unknown;
}

/**
 * Writes the GPU kernels of a model, or of a generator's folder, so that it needs no NVIDIA library but the driver. It
 * takes Node and NVRTC, but no GPU.
 */
export async function compile(model: string, options: CompileOptions = {}): Promise<CompileReport> {
  const library = platform.library("compile()");
  check.knownKeys(options, [...ENGINE_OPTIONS, "gpus", "file", "examples"]);
  const { gpus = [], file = "", examples = [] } = options;
  const names = check.list("gpus", gpus).map((gpu) => check.text("a GPU", gpu));
  const inputs = check.list("examples", examples).flatMap((example, index) => {
    const given = check.entries("an example", example as Record<string, unknown>);
    return given.map(([name, value]) => ({ index, name: check.text("a name", name), value: revive(value) }));
  });
  const write = (settings: number) => {
    for (const { index, name, value } of inputs) {
      lending(library, value, (handle) => library.raw.omf_options_set_example(settings, index, name, handle));
    }
    return library.later.omf_compile(check.text("the path", model), names.join(), check.text("file", file), settings);
  };
  // The engine has borrowed the inputs, so something must hold them.
  return parseReport(await withOptions(library, options, write).finally(() => inputs));
}
