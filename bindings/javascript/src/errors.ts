// The one kind of error that the package throws.
import { omf_code } from "./engine/raw.g.js";

/** What went wrong. */
export type ErrorCode =
  | "INVALID_ARGUMENT"
  | "NOT_FOUND"
  | "INVALID_MODEL"
  | "UNSUPPORTED"
  | "DEVICE_ERROR"
  | "OUT_OF_MEMORY"
  | "CANCELLED"
  | "TIMED_OUT"
  | "INTERNAL";

/** A failure. Its message says where, what and what to do. */
export class OmniferError extends Error {
  /** The same for every failure. */
  override readonly name = "OmniferError";
  /** The kind of failure. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** @internal */
export function errorOf(number: number, message: string): OmniferError {
  const codes = Object.keys(omf_code) as (keyof typeof omf_code)[];
  return new OmniferError(codes.find((code) => omf_code[code] === number) ?? "INTERNAL", message);
}

/** @internal */
export function invalid(message: string): OmniferError {
  return new OmniferError("INVALID_ARGUMENT", message);
}

/** @internal */
export function hasCode(error: unknown, code: ErrorCode): error is OmniferError {
  return error instanceof OmniferError && error.code === code;
}
