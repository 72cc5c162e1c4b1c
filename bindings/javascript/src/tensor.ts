// Tensors, and the other values that a model takes and gives.
import * as check from "./checks.js";
import { type DType, type Layout, layoutOf, naturalType, type TypedArray } from "./dtypes.js";
import { invalid } from "./errors.js";

/** What a tensor keeps its elements in. */
export type Elements = TypedArray | string[];
/** An element of a plain array, or a key or a value of a map. */
export type Scalar = number | bigint | boolean | string;
/** A tensor, a sequence, a map, or an empty optional. */
export type Value = Tensor | Value[] | Map<Scalar, Scalar> | null;

function typeOfList(first: unknown): DType {
  if (typeof first === "string") return "string";
  return typeof first === "bigint" ? "int64" : typeof first === "boolean" ? "bool" : "float32";
}

/** A copy in which no whole number has changed. */
function convert(items: readonly unknown[], { dtype, bits, holder, isPlain }: Layout): TypedArray {
  if (!isPlain) throw invalid(`the elements of a ${dtype} tensor must come in a ${holder.name}`);
  const array = new holder(new ArrayBuffer((items.length * bits) / 8));
  const isFloat = dtype.startsWith("float");
  for (const [index, item] of items.entries()) {
    const number = typeof item === "boolean" ? Number(item) : item;
    if (typeof number === "bigint" || (isFloat ? typeof number === "number" : Number.isSafeInteger(number))) {
      const exact = isFloat || bits < 64 ? Number(number) : BigInt(number as number | bigint);
      array[index] = exact;
      if (isFloat || (array[index] === exact && (dtype !== "bool" || exact <= 1))) continue;
    }
    throw invalid(`element ${index} is ${check.describe(item)}, which ${dtype} cannot hold`);
  }
  return array;
}

function elementsOf(data: unknown, layout: Layout): Elements {
  if (layout.dtype === "string") {
    for (const item of check.list("the data of a string tensor", data)) {
      if (typeof item !== "string") throw invalid(`a string tensor cannot hold ${check.describe(item)}`);
    }
    return data as string[];
  }
  if (Array.isArray(data)) return convert(data, layout);
  const own = naturalType(data);
  if (
    own === undefined ||
    (own !== layout.dtype && layoutOf(own === "float16" ? "int8" : own).holder !== layout.holder)
  ) {
    throw invalid(`the data of a ${layout.dtype} tensor must be a ${layout.holder.name}, not ${check.describe(data)}`);
  }
  const array = data as TypedArray;
  const isHolder = array[Symbol.toStringTag] === layout.holder.name;
  return isHolder ? array : new layout.holder(array.buffer, array.byteOffset, array.length);
}

/** Elements in row-major order, with their shape and type. */
export class Tensor {
  /** The elements. A typed array is shared with whoever gave it. */
  readonly data: Elements;
  /** The size along each axis. */
  readonly shape: readonly number[];
  /** The type of the elements. */
  readonly dtype: DType;

  /**
   * @param data - A typed array, which is not copied, or a plain array.
   * @param shape - By default one axis. `[]` makes a scalar.
   * @param dtype - By default the typed array's. Plain numbers are `float32`, and bigints `int64`.
   */
  constructor(data: TypedArray | Uint8ClampedArray | readonly Scalar[], shape?: readonly number[], dtype?: DType) {
    const layout = layoutOf(dtype ?? naturalType(data) ?? typeOfList(data?.[0]));
    this.data = elementsOf(data, layout);
    const perItem = (8 * layout.holder.BYTES_PER_ELEMENT) / layout.bits;
    this.shape = check
      .list("a shape", shape ?? [Math.floor(this.data.length * perItem)])
      .map((size) => check.count("a size", size));
    this.dtype = layout.dtype;
    const elements = this.shape.reduce((product, size) => product * size, 1);
    const needed = Math.ceil((elements * layout.bits) / (8 * layout.holder.BYTES_PER_ELEMENT));
    if (this.data.length !== needed) {
      throw invalid(`${this.dtype}[${this.shape.join(", ")}] needs data of length ${needed}, not ${this.data.length}`);
    }
  }
}

/**
 * Makes each tensor anew. That checks one whose buffer has been transferred or resized since, and gives its class back to
 * one that has come in a message.
 * @internal
 */
export function revive(value: unknown, each: (tensor: Tensor) => Tensor = (tensor) => tensor): Value {
  if (value === null || value === undefined) return null;
  if (value instanceof Map) return value;
  if (Array.isArray(value)) return value.map((item) => revive(item, each));
  const { data, shape, dtype } = value as Tensor;
  if (shape === undefined) throw invalid(`expected a Tensor, not ${check.describe(value)}`);
  return each(new Tensor(data, shape, dtype));
}
