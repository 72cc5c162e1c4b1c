// The C API as the rest of this folder sees it, whether it is libomnifer or WebAssembly.
import type { TypedArray } from "../dtypes.js";
import type { Blocking, Raw } from "./raw.g.js";

/** A private folder that the engine can read. */
export interface Folder {
  path: string;
  /** Takes over the bytes. `name` may have folders in it. */
  write(name: string, bytes: Uint8Array): Promise<void>;
  remove(): Promise<void>;
}

export interface Library {
  /** A function that fails throws an OmniferError, and one that succeeds returns its `out`. */
  raw: Raw;
  /** Those that may take long, on another thread if there is one. */
  later: { [Name in Blocking]: (...given: Parameters<Raw[Name]>) => Promise<ReturnType<Raw[Name]>> };
  /** A tensor with these elements. They may be borrowed, so the caller keeps them for as long as the engine does. */
  tensor(dtype: number, shape: readonly number[], elements: TypedArray): number;
  /** A tensor's elements, which stay valid after it is released. */
  elements(tensor: number): ArrayBuffer;
  /** A copy of some of the engine's memory. */
  read(address: number, size: number): ArrayBuffer;
  makeFolder(): Promise<Folder>;
  /** Whether the engine should be given a model's bytes in a file, which takes none of its address space. */
  prefersFiles: boolean;
}
