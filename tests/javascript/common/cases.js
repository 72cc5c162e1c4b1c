// The cases that every language runs. tests/shared/README.md has the format.
import { OmniferError, Session, Tensor } from "omnifer";
import { equal, ok } from "./expect.js";

const CODES =
  `- INVALID_ARGUMENT NOT_FOUND INVALID_MODEL UNSUPPORTED DEVICE_ERROR OUT_OF_MEMORY CANCELLED TIMED_OUT`.split(" ");
const DTYPES =
  `- float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128
  bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2
  float6_e2m3fn float6_e3m2fn`.split(/\s+/);
const ARRAYS = {
  float32: Float32Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float16: Uint16Array,
  float64: Float64Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  complex64: Float32Array,
  complex128: Float64Array,
  bfloat16: Uint16Array,
};

const hex = (bytes) => `x${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
const hexOfText = (text) => hex(new TextEncoder().encode(text));
const unhex = (word) => Uint8Array.from(word.slice(1).match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
const several = (words, item) => Array.from({ length: Number(words.shift()) }, item);

export function decode(words) {
  const kind = words.shift();
  if (kind === "none") return null;
  if (kind === "sequence") return several(words, () => decode(words));
  if (kind === "map") {
    const [keys, values] = [decode(words).data, decode(words).data];
    return new Map(Array.from(keys, (key, index) => [key, values[index]]));
  }
  equal(kind, "tensor");
  const dtype = DTYPES[words.shift()];
  const shape = several(words, () => Number(words.shift()));
  if (dtype !== "string")
    return new Tensor(new (ARRAYS[dtype] ?? Uint8Array)(unhex(words.shift()).buffer), shape, dtype);
  const count = shape.reduce((product, size) => product * size, 1);
  return new Tensor(
    words.splice(0, count).map((word) => new TextDecoder().decode(unhex(word))),
    shape,
    dtype,
  );
}

export function encode(value) {
  if (value === null) return "none";
  if (Array.isArray(value)) return ["sequence", value.length, ...value.map(encode)].join(" ");
  if (value instanceof Map) {
    const keys = [...value.keys()].sort((a, b) => (a < b ? -1 : 1));
    return `map ${encode(new Tensor(keys))} ${encode(new Tensor(keys.map((key) => value.get(key))))}`;
  }
  ok(value instanceof Tensor, "an output is not of the class Tensor");
  const { data, shape, dtype } = value;
  const elements = Array.isArray(data)
    ? data.map(hexOfText)
    : [hex(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))];
  return ["tensor", DTYPES.indexOf(dtype), shape.length, ...shape, ...elements].join(" ");
}

/** With the tolerance by which generate.py held these outputs against the reference evaluator. */
function near(actual, expected) {
  equal([actual.dtype, actual.shape], [expected.dtype, expected.shape]);
  for (const [index, value] of expected.data.entries()) {
    ok(Math.abs(actual.data[index] - value) <= 1e-5 + 1e-4 * Math.abs(value), `${actual.data[index]} is not ${value}`);
  }
}

const STEPS = {
  option(state, [key, value]) {
    const number = key === "optimize" ? value === "1" : Number(value);
    state.options[key.replace("_l", "L")] = Number.isNaN(number) ? value : number;
  },
  async open(state, [path]) {
    state.session = await Session.open(state.files.place(path), state.options);
  },
  async open_bytes(state, [path]) {
    state.session = await Session.open(await state.files.bytes(path), state.options);
  },
  port(state, [role, index, ...expected]) {
    const { name, type, required, shape } = state.session[`${role}s`][index];
    equal([name, type, Number(required), shape.length, ...shape.map((size) => size ?? "?")].map(String), expected);
  },
  metadata: (state, [key, value]) => equal(hexOfText(state.session.metadata[key]), value),
  input(state, [name, ...words]) {
    state.inputs[name] = decode(words);
  },
  want: (state, [name]) => state.settings.outputs.push(name),
  timeout(state, [seconds]) {
    state.settings.timeout = 1000 * seconds;
  },
  async run(state, [count]) {
    state.outputs = Object.entries(await state.session.run(state.inputs, state.settings));
    equal(state.outputs.length, Number(count));
  },
  output(state, [index, name, ...words]) {
    equal(state.outputs[index][0], name);
    if (state.isRounded) near(state.outputs[index][1], decode(words));
    else equal(encode(state.outputs[index][1]), words.join(" "));
  },
};

async function runCase(lines, files, isRounded) {
  const state = { files, isRounded, options: { device: "cpu" }, inputs: {}, settings: { outputs: [] } };
  let failure;
  for (const [verb, ...words] of lines.map((line) => line.split(" "))) {
    if (verb === "error") {
      ok(
        failure?.code === CODES[words[0]] && failure.message.includes(words[1]),
        `not ${words}: ${failure?.code} ${failure}`,
      );
      failure = undefined;
    } else if (verb === "end") {
      if (failure) throw failure;
    } else if (!failure) {
      try {
        await STEPS[verb](state, words);
      } catch (error) {
        if (!(error instanceof OmniferError)) throw error;
        failure = error;
      }
    }
  }
  await state.session?.close();
}

/** The tests by name. Those in `rounded` expect the last bits of another instruction set. */
export async function cases(files, rounded = []) {
  const all = new TextDecoder()
    .decode(await files.bytes("cases.txt"))
    .split(/^case /m)
    .slice(1);
  ok(all.length > 50, "cases are missing");
  const parts = all.map((text) => text.trimEnd().split("\n"));
  return Object.fromEntries(
    parts.map(([name, ...lines]) => [name, () => runCase(lines, files, rounded.includes(name))]),
  );
}
