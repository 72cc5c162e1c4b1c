import assert from "node:assert/strict";
import { copyFile, mkdtemp, readdir, realpath, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as omnifer from "omnifer";
import { InferenceSession } from "omnifer/ort";
import { serve } from "../server.js";
import { CASES, inChild, place } from "./support.js";

const { Session, Tensor } = omnifer;
const OPEN = 'await open("relu.onnx").then(() => console.log(libraryPath()), (error) => console.log(error.message));';

async function scratch(context) {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "test-")));
  context.after(() => rm(folder, { recursive: true }));
  return folder;
}

test("the process describes itself", async () => {
  assert.equal((await omnifer.devices())[0], "cpu");
  assert.match((await omnifer.doctor()).text, /GPU|CUDA|driver/);
  assert.deepEqual((await omnifer.inspect(place("roll.onnx"))).operators, { "example.Roll": 1 });
  assert.match(omnifer.libraryPath(), /node_modules\/omnifer\/native/);
  assert.match(omnifer.version, /^\d+\.\d+\.\d+$/);
  assert.throws(() => omnifer.setLogLevel("loud"), { code: "INVALID_ARGUMENT" });
});

test("require loads it too", { skip: !process.features.require_module }, () => {
  const require = createRequire(import.meta.url);
  assert.deepEqual([require("omnifer").Session, require("omnifer/ort").InferenceSession], [Session, InferenceSession]);
});

test("a GPU that is asked for is used, or is an error", async () => {
  const hasGpu = (await omnifer.devices()).includes("cuda:0");
  const opening = Session.open(place("relu.onnx"), { device: "cuda" });
  if (hasGpu) {
    const session = await opening;
    assert.deepEqual(
      [session.device, (await session.run({ x: new Tensor([-1, 2]) })).y],
      ["cuda:0", new Tensor([0, 2])],
    );
  } else {
    await assert.rejects(opening, { code: "DEVICE_ERROR" });
    await assert.rejects(InferenceSession.create(place("relu.onnx"), { executionProviders: ["cuda"] }), /\[cuda\]/);
  }
});

test("compiling names its GPUs, and the CPU needs no file", async () => {
  const compile = (options) => omnifer.compile(place("relu.onnx"), options);
  const examples = [{ x: new Tensor([1]) }];
  await assert.rejects(compile({ gpus: ["sm_90", "sm_1"], examples }), /unknown GPU "sm_1"/);
  await assert.rejects(compile({ gpus: "sm_90" }), /gpus must be an array/);
  await assert.rejects(compile({ examples: [{ x: [1] }] }), /expected a Tensor/);
  for (const compiled of [place("absent"), Uint8Array.of(1)]) {
    assert.equal((await Session.open(place("relu.onnx"), { device: "cpu", compiled })).device, "cpu");
  }
  await assert.rejects(
    Session.open(place("relu.onnx"), { compiled: 7 }),
    /compiled, unless it is a Uint8Array, must be/,
  );
});

test("a library of operators loads, and shares the engine", async () => {
  const session = await Session.open(pathToFileURL(place("roll.onnx")), { operators: [process.env.OMNIFER_TEST_ROLL] });
  assert.deepEqual((await session.run({ x: new Tensor([1, 2, 3]) })).y, new Tensor([2, 3, 1]));
});

test("a run whose size is in its data leaves the event loop free", async () => {
  const session = await Session.open(place("fill.onnx"), { device: "cpu" });
  for (let i = 0; i < 500; i++) await session.run({ size: new Tensor([1n]) });
  const controller = new AbortController();
  const running = session.run({ size: new Tensor([1n << 28n]) }, { signal: controller.signal });
  controller.abort();
  await assert.rejects(running, { name: "AbortError" });
});

test("OMNIFER_LIBRARY names the library", async (context) => {
  const copy = join(await scratch(context), "libomnifer.so");
  await copyFile(omnifer.libraryPath(), copy);
  assert.equal(await inChild(OPEN, { OMNIFER_LIBRARY: copy }), copy);
  assert.match(await inChild(OPEN, { OMNIFER_LIBRARY: place("none.so") }), /none\.so, which OMNIFER_LIBRARY names/);
});

test("the process's own copy comes first, and an old one is refused", async () => {
  const printed = await inChild(OPEN, { LD_PRELOAD: place("old/libomnifer.so") });
  assert.match(printed, /has loaded Omnifer 0\.0\.0 \(ABI version 0\).*Upgrade the older one/);
});

test("a download leaves no file behind", async (context) => {
  const [folder, { origin, close }] = [await scratch(context), await serve({ "/cases": CASES })];
  context.after(close);
  const program = `for (const name of ["relu", "text"]) console.log(await Session.open("${origin}/cases/" + name + ".onnx").then(() => "open", (error) => error.code));`;
  assert.equal(await inChild(program, { TMPDIR: folder }), "open\nINVALID_MODEL");
  assert.deepEqual(await readdir(folder), []);
});
