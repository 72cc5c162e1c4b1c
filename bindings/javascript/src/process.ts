// What belongs to the process as a whole. All but `version` need Node.
import { platform } from "#platform";
import * as check from "./checks.js";
import { omf_log_level, VERSION } from "./engine/raw.g.js";
import { invalid } from "./errors.js";
import { parseReport } from "./reports.js";

/** The package's release. */
export const version: string = VERSION;

/** The devices that work, such as `cpu` and `cuda:0`. */
export async function devices(): Promise<string[]> {
  return JSON.parse(await platform.library("devices()").later.omf_devices()).devices.map(
    ({ device }: { device: string }) => device,
  );
}

/** The doctor's findings. */
export interface DoctorReport {
  /** False only if a GPU is present but cannot run every model. */
  ok: boolean;
  /** All of it, for people to read. */
  text: string;
  [more: string]: unknown;
}

/** What was found of CUDA, what was turned down and why, and what to do. */
export async function doctor(): Promise<DoctorReport> {
  return parseReport(await platform.library("doctor()").later.omf_doctor("c"));
}

/** Adds a folder in which to look for NVIDIA's libraries. It counts if given before a GPU is first used. */
export function addCudaPath(folder: string): void {
  platform.library("addCudaPath()").raw.omf_add_cuda_path(check.text("the folder", folder));
}

/** A model's inputs, outputs, metadata and operators, and those that are unsupported. It reads no weights. */
export async function inspect(path: string): Promise<Record<string, unknown>> {
  return JSON.parse(await platform.library("inspect()").later.omf_inspect(check.text("the path", path)));
}

/** Messages under this level are dropped, and the rest go to standard error. The default is `warning`. */
export function setLogLevel(level: "debug" | "info" | "warning" | "error" | "off"): void {
  const number = omf_log_level[`LOG_${check.text("the level", level).toUpperCase()}` as keyof typeof omf_log_level];
  if (number === undefined) throw invalid(`the level must be debug, info, warning, error or off, not "${level}"`);
  platform.library("setLogLevel()").raw.omf_set_log_level(number);
}

/** The file that the process's copy of the engine was loaded from. */
export function libraryPath(): string {
  return platform.library("libraryPath()").raw.omf_library_path();
}
