// Checks of what a caller gives, who may have no type checker.
import { invalid } from "./errors.js";

export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  return typeof value === "object" && value !== null ? `an instance of ${value.constructor?.name}` : String(value);
}

function refuse(name: string, expected: string, value: unknown): never {
  throw invalid(`${name} must be ${expected}, not ${describe(value)}`);
}

/** For C, where a zero would end it. */
export function text(name: string, value: unknown): string {
  return typeof value === "string" && !value.includes("\0") ? value : refuse(name, "a string with no \\0", value);
}

export function real(name: string, value: unknown): number {
  return typeof value === "number" ? value : refuse(name, "a number", value);
}

export function flag(name: string, value: unknown): number {
  return typeof value === "boolean" ? Number(value) : refuse(name, "true or false", value);
}

export function count(name: string, value: unknown, most = Number.MAX_SAFE_INTEGER): number {
  const fits = typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= most;
  return fits ? value : refuse(name, `a whole number from 0 to ${most}`, value);
}

export function seed(name: string, value: unknown): number | bigint {
  return typeof value === "bigint" && BigInt.asUintN(64, value) === value ? value : count(name, value);
}

export function list(name: string, value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : refuse(name, "an array", value);
}

export function entries<T>(name: string, value: Readonly<Record<string, T>>): [string, T][] {
  const isRecord = typeof value === "object" && value !== null && !(Symbol.iterator in value);
  return isRecord ? Object.entries(value) : refuse(name, "an object with a property for each name", value);
}

/** A misspelt option must not pass for a default. */
export function knownKeys(options: object, known: readonly string[]): void {
  for (const [key] of entries("the options", options as Record<string, unknown>)) {
    if (!known.includes(key)) throw invalid(`there is no option "${key}": there are ${known.join(", ")}`);
  }
}
