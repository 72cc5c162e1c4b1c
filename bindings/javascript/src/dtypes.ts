// The element types, and the typed array that holds each.
import { omf_dtype } from "./engine/raw.g.js";
import { invalid } from "./errors.js";

/**
 * A tensor's element type. JavaScript has no array for some: `bool` takes a byte, the narrow floats come as their bits,
 * a complex number is two floats, and elements under a byte are packed, low bits first.
 */
export type DType =
  | "float32"
  | "float64"
  | "float16"
  | "bfloat16"
  | `${"int" | "uint"}${2 | 4 | 8 | 16 | 32 | 64}`
  | "bool"
  | "string"
  | `complex${64 | 128}`
  | `float8_${"e4m3fn" | "e4m3fnuz" | "e5m2" | "e5m2fnuz" | "e8m0fnu"}`
  | `float6_${"e2m3fn" | "e3m2fn"}`
  | "float4_e2m1fn";

/** The arrays that hold numbers. */
export type TypedArray =
  | Float32Array
  | Float64Array
  | Int8Array
  | Uint8Array
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array;

/** @internal */
export interface Holder {
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, offset?: number, length?: number): TypedArray;
}

/** The type that each array has unless another is named. */
const NATURAL: Partial<Record<DType, Holder>> = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};
const HOLDERS: typeof NATURAL = {
  ...NATURAL,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** @internal */
export interface Layout {
  dtype: DType;
  code: number;
  bits: number;
  holder: Holder;
  /** Whether an element of the array is the tensor's, and not its bits. */
  isPlain: boolean;
}

const LAYOUTS: Layout[] = Object.entries(omf_dtype)
  .filter(([, code]) => code !== omf_dtype.UNDEFINED)
  .map(([name, code]) => {
    const dtype = name.toLowerCase() as DType;
    const bits = Number(/\d+/.exec(dtype)?.[0] ?? 8);
    return { dtype, code, bits, holder: HOLDERS[dtype] ?? Uint8Array, isPlain: dtype in NATURAL || dtype === "bool" };
  });
const BY_KEY = new Map(LAYOUTS.flatMap((layout) => [layout.dtype, layout.code].map((key) => [key, layout] as const)));
const BY_ARRAY = new Map<string, DType>([
  ...Object.entries(NATURAL).map(([dtype, holder]) => [holder.name, dtype as DType] as const),
  ["Uint8ClampedArray", "uint8"],
  ["Float16Array", "float16"],
]);

/** By the type's name, or its number in C. @internal */
export function layoutOf(key: DType | number): Layout {
  const layout = BY_KEY.get(key);
  if (layout) return layout;
  throw invalid(`there is no element type "${key}": there are ${LAYOUTS.map((each) => each.dtype).join(", ")}`);
}

/** It goes by the array's tag, since `instanceof` fails for one from another frame or context. @internal */
export function naturalType(data: unknown): DType | undefined {
  return ArrayBuffer.isView(data) ? BY_ARRAY.get((data as TypedArray)[Symbol.toStringTag]) : undefined;
}
