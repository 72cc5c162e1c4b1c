import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { Session, Tensor } from "omnifer";
import { inChild, PRELUDE, place } from "./support.js";

const SETTLED = `
  async function settled() {
    for (let i = 0; i < 3; i++) { gc(); await new Promise((resolve) => setTimeout(resolve, 20)); }
    return process.memoryUsage.rss() / 2 ** 20;
  }
`;

function inWorker(program) {
  const source = `import { parentPort } from "node:worker_threads"; ${PRELUDE} ${program}`;
  return new Worker(new URL(`data:text/javascript,${encodeURIComponent(source)}`));
}

// The first is run on the event loop's thread, and the second on the addon's.
for (const [model, inputs] of [
  ["relu.onnx", "{ x: new Tensor(new Float32Array(4)) }"],
  ["counter.onnx", "{ count: new Tensor([1n], []) }"],
]) {
  test(`100,000 runs of ${model} leave memory flat`, async () => {
    const growth = await inChild(`${SETTLED}
      const session = await open("${model}");
      const signal = new AbortController().signal;
      const batch = () => Promise.all(Array.from({ length: ${model === "relu.onnx" ? 1 : 8} }, () => session.run(${inputs}, { signal })));
      const runs = async (count) => { for (let done = 0; done < count; ) done += (await batch()).length; return settled(); };
      const before = await runs(40_000);
      console.log((await runs(100_000)) - before);`);
    // One handle lost in each run would be 15 MB.
    assert.ok(Number(growth) < 6, `it grew by ${growth} MB`);
  });
}

test("large outputs are freed without being asked for", async () => {
  const peak = await inChild(`
    const session = await open("relu.onnx");
    const x = new Tensor(new Float32Array(1 << 20));
    for (let i = 0; i < 500; i++) await session.run({ x });
    console.log(process.resourceUsage().maxRSS / 1024);`);
  assert.ok(Number(peak) < 500, `2,000 MB of outputs took ${peak} MB`);
});

test("a session that is dropped is freed, but not under a run", async () => {
  const printed = await inChild(`${SETTLED}
    const running = (await open("counter.onnx")).run(ENDLESS, { timeout: 300 }).catch((error) => error.code);
    const before = await settled();
    for (let i = 0; i < 8; i++) {
      await (await open("relu.onnx")).run({ x: new Tensor(new Float32Array(1 << 23)) });
    }
    console.log(await running, (await settled()) - before < 100);`);
  assert.equal(printed, "TIMED_OUT true");
});

test("an input is read where it lies", async () => {
  const growth = await inChild(`
    const session = await open("relu.onnx");
    await session.run({ x: new Tensor([1]) });
    const x = new Tensor(new Float32Array(1 << 25).fill(1));
    const before = process.resourceUsage().maxRSS;
    const { y } = await session.run({ x });
    console.log(y.data.at(-1) * (process.resourceUsage().maxRSS - before) / 1024);`);
  assert.ok(growth > 100 && growth < 190, `an output of 128 MB took ${growth} MB`);
});

const EVERYTHING = `
  const session = await open("counter.onnx");
  globalThis.kept = await (await open("relu.onnx")).run({ x: new Tensor(new Float32Array(1 << 16)) });
  const generator = await Generator.open(place("reciter"), { device: "cpu" });
  await generator.complete("Hi")[Symbol.asyncIterator]().next();
`;

for (const [how, ending] of [
  ["at its end", ""],
  ["under runs", "for (let i = 0; i < 9; i++) session.run(ENDLESS); setTimeout(() => process.exit(0), 30);"],
  ["under an opening", 'open("network.onnx"); setImmediate(() => process.exit(0));'],
]) {
  test(`a program with everything open exits ${how}`, async () => {
    assert.equal(await inChild(`${EVERYTHING} console.log("open"); ${ending}`), "open");
  });
}

test("workers run side by side", async () => {
  const answers = [1, 2, 3].map((n) =>
    once(
      inWorker(`parentPort.postMessage((await (await open("relu.onnx")).run({ x: new Tensor([${n}, -1]) })).y);`),
      "message",
    ),
  );
  const session = await Session.open(place("relu.onnx"));
  for (const [index, [x]] of (await Promise.all(answers)).entries()) {
    assert.deepEqual((await session.run({ x })).y, new Tensor([index + 1, 0]));
  }
});

test("a worker can be terminated under its runs", { timeout: 120_000 }, async () => {
  for (let round = 0; round < 5; round++) {
    const worker = inWorker(`${EVERYTHING}
      for (let i = 0; i < 3; i++) session.run(ENDLESS);
      parentPort.postMessage("running");
      for (;;) await session.run({ count: new Tensor([1n], []) });`);
    await once(worker, "message");
    assert.equal(await worker.terminate(), 1);
  }
});
