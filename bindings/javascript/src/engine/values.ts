// Values to the engine's handles, and back.
import { type DType, layoutOf, type TypedArray } from "../dtypes.js";
import { type Scalar, Tensor, type Value } from "../tensor.js";
import type { Library } from "./library.js";
import { omf_dtype, omf_kind } from "./raw.g.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function filled(library: Library, handle: number, fill: () => void): number {
  try {
    fill();
    return handle;
  } catch (error) {
    library.raw.omf_value_release(handle);
    throw error;
  }
}

function tensorHandle(library: Library, { data, shape, dtype }: Tensor): number {
  if (dtype !== "string") return library.tensor(layoutOf(dtype).code, shape, data as TypedArray);
  const handle = library.raw.omf_tensor_create(omf_dtype.STRING, shape, "cpu");
  return filled(library, handle, () => {
    for (const [index, text] of (data as string[]).entries()) {
      library.raw.omf_tensor_set_string(handle, index, encoder.encode(text));
    }
  });
}

function handleOf(library: Library, value: Value, mapped: DType | undefined): number {
  const { raw } = library;
  if (value === null) return raw.omf_none_create();
  if (Array.isArray(value)) {
    const sequence = raw.omf_sequence_create();
    return filled(library, sequence, () => {
      for (const item of value) lending(library, item, (handle) => raw.omf_sequence_append(sequence, handle), mapped);
    });
  }
  if (!(value instanceof Map)) return tensorHandle(library, value);
  const names = [...value.keys()];
  const keys = new Tensor(names, undefined, typeof names[0] === "string" ? "string" : "int64");
  const values = new Tensor([...value.values()], undefined, mapped);
  return lending(library, keys, (left) => lending(library, values, (right) => raw.omf_map_create(left, right)));
}

/** Gives `use` a handle to a checked value. `mapped` is the type of any map's values. */
export function lending<T>(library: Library, value: Value, use: (handle: number) => T, mapped?: DType): T {
  const handle = handleOf(library, value, mapped);
  try {
    return use(handle);
  } finally {
    library.raw.omf_value_release(handle);
  }
}

/** Array.from with a length takes several times as long. */
export function times<T>(count: number, item: (index: number) => T): T[] {
  const items: T[] = [];
  for (let index = 0; index < count; index++) items.push(item(index));
  return items;
}

function tensorOf(library: Library, handle: number): Tensor {
  const { raw } = library;
  const { dtype, holder } = layoutOf(raw.omf_tensor_dtype(handle));
  const shape = times(raw.omf_tensor_rank(handle), (axis) => raw.omf_tensor_dim(handle, axis));
  if (dtype !== "string") return new Tensor(new holder(library.elements(handle)), shape, dtype);
  const text = (index: number) =>
    decoder.decode(library.read(raw.omf_tensor_string(handle, index), raw.omf_tensor_string_size(handle, index)));
  return new Tensor(times(raw.omf_tensor_count(handle), text), shape, dtype);
}

/** The value of a handle on the host, which is released. */
export function take(library: Library, handle: number): Value {
  const { raw } = library;
  try {
    switch (raw.omf_value_kind(handle)) {
      case omf_kind.TENSOR:
        return tensorOf(library, handle);
      case omf_kind.SEQUENCE:
        return times(raw.omf_sequence_length(handle), (index) => take(library, raw.omf_sequence_item(handle, index)));
      case omf_kind.MAP: {
        const keys = (take(library, raw.omf_map_keys(handle)) as Tensor).data;
        const values = (take(library, raw.omf_map_values(handle)) as Tensor).data;
        return new Map(times(keys.length, (index) => [keys[index], values[index]] as [Scalar, Scalar]));
      }
      default:
        return null;
    }
  } finally {
    raw.omf_value_release(handle);
  }
}
