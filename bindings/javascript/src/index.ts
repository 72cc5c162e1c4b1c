/**
 * Runs ONNX models, in Node and in the browser. Start with {@link Session.open}.
 * @module omnifer
 */
export { type CompileOptions, type CompileReport, compile } from "./compile.js";
export type { DType, TypedArray } from "./dtypes.js";
export { type ErrorCode, OmniferError } from "./errors.js";
export { type FinishReason, Generation, type GenerationOptions, type Piece } from "./generation.js";
export { Generator, type GeneratorStatistics, type Message } from "./generator.js";
export {
  addCudaPath,
  type DoctorReport,
  devices,
  doctor,
  inspect,
  libraryPath,
  setLogLevel,
  version,
} from "./process.js";
export { Session } from "./session.js";
export { type Elements, type Scalar, Tensor, type Value } from "./tensor.js";
export type {
  EngineOptions,
  HostStep,
  Port,
  Progress,
  RunOptions,
  SessionOptions,
  Source,
  Statistics,
} from "./types.js";
