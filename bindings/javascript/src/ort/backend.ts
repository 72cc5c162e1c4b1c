// onnxruntime's sessions, as Omnifer's.
import * as ort from "onnxruntime-common";
import type { DType } from "../dtypes.js";
import { invalid, OmniferError } from "../errors.js";
import { devices, doctor } from "../process.js";
import { Session } from "../session.js";
import { Tensor, type Value } from "../tensor.js";
import type { Port, SessionOptions } from "../types.js";

type Options = ort.InferenceSession.SessionOptions;

function deviceOf({ executionProviders: [first] = [] }: Options): SessionOptions["device"] {
  const provider = typeof first === "string" ? { name: first } : first;
  if (provider?.name !== "cuda") return "cpu";
  return `cuda:${(provider as ort.InferenceSession.CudaExecutionProviderOption).deviceId ?? 0}`;
}

/** The options that are not here tune onnxruntime's own workings. */
function optionsOf(options: Options): SessionOptions {
  if (options.enableProfiling) console.warn("omnifer/ort writes no profile: use Session's option `profile`");
  const files = (options.externalData ?? []).map((file) =>
    typeof file === "string" ? [file.replace(/.*\//, ""), file] : [file.path, file.data],
  );
  return {
    device: deviceOf(options),
    threads: options.intraOpNumThreads || ort.env.wasm.numThreads,
    sizes: options.freeDimensionOverrides,
    externalData: Object.fromEntries(files),
  };
}

function metadataOf({ name, type, dtype, shape = [] }: Port): ort.InferenceSession.ValueMetadata {
  if (!type.startsWith("tensor")) return { name, isTensor: false };
  return { name, isTensor: true, type: dtype as ort.Tensor.Type, shape: shape.map((size) => size ?? "") };
}

function deliver(name: string, value: Value | undefined, given: ort.Tensor | null | undefined): ort.Tensor {
  if (!(value instanceof Tensor)) {
    throw new OmniferError("UNSUPPORTED", `output "${name}" is no tensor: leave it out, or use Omnifer's own Session`);
  }
  const made = new ort.Tensor(value.dtype as ort.Tensor.Type, value.data, value.shape);
  if (!given) return made;
  if (given.type !== made.type || String(given.dims) !== String(made.dims)) {
    throw invalid(
      `output "${name}" is ${made.type}[${made.dims}], but the tensor given for it is ${given.type}[${given.dims}]`,
    );
  }
  if (Array.isArray(given.data)) Object.assign(given.data, made.data);
  else (given.data as Uint8Array).set(made.data as Uint8Array);
  return given;
}

function handlerOf(session: Session): ort.InferenceSessionHandler {
  // onnxruntime lists only the inputs that have no default.
  const inputs = session.inputs.filter((port) => port.required);
  return {
    inputNames: inputs.map((port) => port.name),
    outputNames: session.outputs.map((port) => port.name),
    inputMetadata: inputs.map(metadataOf),
    outputMetadata: session.outputs.map(metadataOf),

    async run(feeds, fetches, options) {
      if (options.terminate) throw new OmniferError("CANCELLED", "the run was given `terminate`");
      // As in onnxruntime, a feed that the model has no input for is passed over.
      const given = session.inputs.flatMap(({ name }) => {
        const feed = feeds[name];
        return feed ? [[name, { data: feed.data, shape: feed.dims, dtype: feed.type as DType }]] : [];
      });
      const names = Object.keys(fetches);
      const outputs = await session.run<Record<string, Value>>(Object.fromEntries(given), { outputs: names });
      return Object.fromEntries(names.map((name) => [name, deliver(name, outputs[name], fetches[name])]));
    },

    dispose: () => session.close(),
    startProfiling() {},
    endProfiling() {},
  };
}

export const backend: ort.Backend = {
  async init(name) {
    if (name === "cuda" && !(await devices()).some((device) => device.startsWith("cuda"))) {
      throw new OmniferError("DEVICE_ERROR", (await doctor()).text);
    }
  },

  createInferenceSessionHandler: async (model, options = {}) =>
    handlerOf(await Session.open(model, optionsOf(options))),
};
