// The raw layer over WebAssembly's exports, made from the generated signatures.
import { type Form, type Raw, SIGNATURES } from "../engine/raw.g.js";
import { errorOf, OmniferError } from "../errors.js";

export type Exports = Record<string, (...given: (number | bigint)[]) => number | bigint>;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class Heap {
  constructor(
    private readonly memory: WebAssembly.Memory,
    private readonly exports: Exports,
  ) {}

  /** Exports give an address above 2 GiB as a negative number. */
  call(name: string, ...given: (number | bigint)[]): number {
    return Number(this.function(name)(...given)) >>> 0;
  }

  function(name: string): Exports[string] {
    return this.exports[`_${name}`] as Exports[string];
  }

  /** It is valid until the memory grows. */
  view(address: number, size?: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, size);
  }

  read(address: number, size: number): ArrayBuffer {
    return this.view(address, size).slice().buffer;
  }

  text(address: number): string {
    return decoder.decode(this.read(address, this.view(address).indexOf(0)));
  }

  /** A copy with a zero after it, for the caller to free. */
  place(bytes: Uint8Array): number {
    const address = this.call("malloc", bytes.length + 1);
    if (address === 0) throw new OmniferError("OUT_OF_MEMORY", `cannot allocate ${bytes.length} bytes`);
    const room = this.view(address, bytes.length + 1);
    room.set(bytes);
    room[bytes.length] = 0;
    return address;
  }
}

function toWasm(form: Form, value: unknown, place: (bytes: Uint8Array) => number): (number | bigint)[] {
  if (form === "text") return [place(encoder.encode(value as string))];
  if (form === "bytes") return [place(value as Uint8Array), (value as Uint8Array).length];
  if (form !== "sizes") return [form === "long" ? BigInt(value as number) : (value as number)];
  const sizes = BigInt64Array.from(value as number[], BigInt);
  return [place(new Uint8Array(sizes.buffer)), sizes.length];
}

function fromWasm(heap: Heap, raw: Raw, form: Form, value: number | bigint): unknown {
  if (form === "int" || form === "long" || form === "double") return Number(value);
  const unsigned = Number(value) >>> 0;
  if (form === "text") return heap.text(unsigned);
  if (form !== "report") return form === "void" ? undefined : unsigned;
  const text = raw.omf_text_data(unsigned);
  raw.omf_text_release(unsigned);
  return text;
}

/** It has the functions that the build exports. */
export function bind(heap: Heap): Raw {
  const out = heap.place(new Uint8Array(8));

  function call(name: keyof Raw, given: unknown[]): unknown {
    const [canFail, result, ...forms] = SIGNATURES[name];
    const placed: number[] = [];
    const place = (bytes: Uint8Array) => placed[placed.push(heap.place(bytes)) - 1] as number;
    try {
      const passed = forms.flatMap((form, index) => toWasm(form, given[index], place));
      if (!canFail) return fromWasm(heap, raw, result, heap.function(name)(...passed));
      const error = heap.call(name, ...passed, out);
      if (error === 0) {
        const slot = new DataView(heap.read(out, 8));
        return fromWasm(heap, raw, result, result === "long" ? slot.getBigInt64(0, true) : slot.getInt32(0, true));
      }
      const failure = errorOf(raw.omf_error_code(error), raw.omf_error_message(error));
      raw.omf_error_release(error);
      throw failure;
    } finally {
      for (const address of placed) heap.call("free", address);
    }
  }

  const names = Object.keys(SIGNATURES) as (keyof Raw)[];
  const raw = Object.fromEntries(
    names.map((name) => [name, (...given: unknown[]) => call(name, given)]),
  ) as unknown as Raw;
  return raw;
}
