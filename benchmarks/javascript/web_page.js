// The page's half of web.js: one engine, with one model.

const ARRAYS = { float32: Float32Array, int64: BigInt64Array };
const read = async (file, dtype) => new ARRAYS[dtype](await (await fetch(`/cases/${file}`)).arrayBuffer());

const ENGINES = {
  async omnifer(model, threads) {
    const { Session, Tensor } = await import("/node_modules/omnifer/browser/index.js");
    return [await Session.open(model, { threads }), (data, shape) => new Tensor(data, shape)];
  },
  // Its smallest build, which has only the WebAssembly back end.
  async onnxruntime(model, threads) {
    const ort = await import("/node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs");
    ort.env.wasm.numThreads = threads;
    return [await ort.InferenceSession.create(model), (data, shape) => new ort.Tensor(data, shape)];
  },
};

/**
 * Opens the model and checks its answer. The function that it gives times one run, in milliseconds.
 * @param {{engine: string, name: string, ports: Record<string, {dtype: string, shape: number[]}>, threads: number}} given
 */
export async function prepare({ engine, name, ports, threads }) {
  const [session, tensor] = await ENGINES[engine](`/cases/${name}.onnx`, threads);
  const inputs = {};
  for (const [key, { dtype, shape }] of Object.entries(ports))
    inputs[key] = tensor(await read(`${name}.${key}`, dtype), shape);
  const [{ data }] = Object.values(await session.run(inputs));
  const expected = await read(`${name}.expected`, "float32");
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const error = largest(expected.map((value, index) => value - data[index])) / largest(expected);
  if (!(error < 1e-3)) throw new Error(`${engine} is off by ${error} on ${name}`);
  return async () => {
    const start = performance.now();
    await session.run(inputs);
    return performance.now() - start;
  };
}
