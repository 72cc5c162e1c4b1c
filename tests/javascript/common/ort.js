// Programs that were written for onnxruntime.
import ort, { InferenceSession, Tensor } from "omnifer/ort";
import { equal, fails, ok } from "./expect.js";

export function programs({ place, bytes }) {
  const a = new Tensor("float32", [1, 2, 3], [1, 3]);

  return {
    async "onnxruntime's calls give its tensors"() {
      ort.env.wasm.numThreads = 1;
      const session = await ort.InferenceSession.create(place("arithmetic.onnx"), { executionProviders: ["wasm"] });
      equal(
        [session.inputNames, session.outputNames],
        [
          ["a", "b"],
          ["sum", "product"],
        ],
      );
      equal(session.inputMetadata[0], { name: "a", isTensor: true, type: "float32", shape: ["n", 3] });
      const { sum } = await session.run({ a, b: a, unused: a });
      ok(sum instanceof Tensor, "the output is not onnxruntime's kind of tensor");
      equal([sum.type, sum.dims, await sum.getData()], ["float32", [1, 3], Float32Array.of(2, 4, 6)]);
      equal(Object.keys(await session.run({ a, b: a }, ["product"])), ["product"]);
      const product = new Tensor("float32", new Float32Array(3), [1, 3]);
      ok((await session.run({ a, b: a }, { product })).product === product, "the given tensor did not come back");
      equal(product.data, Float32Array.of(1, 4, 9));
      await fails("INVALID_ARGUMENT", "float32[3]", session.run({ a, b: a }, { product: product.reshape([3]) }));
      await session.release();
      await fails("INVALID_ARGUMENT", "closed", session.run({ a, b: a }));
    },

    async "onnxruntime's types cross"() {
      const samples = {
        bool: [1, 0],
        float16: Uint16Array.of(0x3c00, 0x4000),
        int64: [1n, 2n],
        uint4: Uint8Array.of(0x21),
      };
      for (const [type, data] of Object.entries(samples)) {
        const session = await InferenceSession.create(await bytes(`${type}.onnx`));
        const x = new Tensor(type, data, [1, 2]);
        const { y } = await session.run({ x });
        equal([y.type, y.dims, y.data], [type, [2, 1], x.data]);
        await session.release();
      }
    },

    async "onnxruntime's options arrive"() {
      const externalData = [{ path: "./w.bin", data: await bytes("weights/w.bin") }];
      const session = await InferenceSession.create(place("amended.onnx"), {
        externalData,
        freeDimensionOverrides: { n: 2 },
      });
      equal(session.inputMetadata[0].shape, [2]);
      equal((await session.run({ x: new Tensor(Float32Array.of(1, 1)) })).y.data, Float32Array.of(2, 3));
      await session.release();
      await fails(
        "Error",
        "no available backend",
        InferenceSession.create(place("relu.onnx"), { executionProviders: ["webgl"] }),
      );
    },
  };
}
