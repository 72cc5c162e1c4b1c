// Prints the microseconds of a call on a one-node model, here and in onnxruntime-node: node overhead.js relu.onnx
import { Session, Tensor } from "omnifer";
import * as ours from "omnifer/ort";
import theirs from "onnxruntime-node";

const model = process.argv[2];
const x = Float32Array.of(-1, 2, -3, 4);

/** @param {typeof ours} ort */
async function throughInterface(ort) {
  const session = await ort.InferenceSession.create(model, { intraOpNumThreads: 1 });
  return () => session.run({ x: new ort.Tensor("float32", x, [4]) });
}

const session = await Session.open(model, { device: "cpu", threads: 1 });
const calls = {
  JavaScript: () => session.run({ x: new Tensor(x, [4]) }),
  "omnifer/ort": await throughInterface(ours),
  "onnxruntime-node": await throughInterface(theirs),
};

/** @param {() => Promise<{y: {data: Float32Array}}>} call */
async function medianBatch(call) {
  const batches = [];
  while (batches.length < 100) {
    const start = performance.now();
    for (let i = 0; i < 50; i++) if ((await call()).y.data[3] !== 4) throw new Error("a wrong answer");
    batches.push(((performance.now() - start) * 1000) / 50);
  }
  return batches.sort((a, b) => a - b)[50];
}

const best = {};
for (let round = 0; round < 20; round++) {
  for (const [name, call] of Object.entries(calls))
    best[name] = Math.min(best[name] ?? Infinity, await medianBatch(call));
}
for (const [name, time] of Object.entries(best)) console.log(`${name}: ${time.toFixed(2)} us a call`);
