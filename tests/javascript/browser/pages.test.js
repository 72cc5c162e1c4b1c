// What only a page has to do.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { build } from "vite";
import { blankPage, ISOLATION, serve } from "../server.js";
import { visit } from "./support.js";

async function open(context, settings) {
  const visited = await visit(settings);
  context.after(visited.close);
  return visited;
}

async function relu() {
  const { Session, Tensor } = await import("omnifer");
  window.session = await Session.open("/cases/relu.onnx");
  return [...(await window.session.run({ x: new Tensor([-1, 2]) })).y.data];
}

const failureOf = (page, body, argument) =>
  page.evaluate(body, argument).then(
    () => "nothing failed",
    (error) => error.message,
  );

test("there are threads only where the page is isolated, and they end with the last session", async (context) => {
  for (const headers of [ISOLATION, {}]) {
    const { page, problems } = await open(context, { headers });
    assert.deepEqual(await page.evaluate(relu), [0, 2]);
    const cores = await page.evaluate(() => Math.min(navigator.hardwareConcurrency, 8));
    assert.equal(page.workers().length, headers === ISOLATION ? cores : 1);
    await page.evaluate(() => window.session.close());
    while (page.workers().length > 0) await setTimeout(200);
    assert.deepEqual([await page.evaluate(relu), problems], [[0, 2], []]);
  }
});

test("the package may come from another origin, whose server knows no .wasm", async (context) => {
  const sharing = { "access-control-allow-origin": "*", "cross-origin-resource-policy": "cross-origin" };
  const cdn = await serve({ "/cdn": "node_modules" }, { ...sharing, "content-type": "text/javascript" });
  context.after(cdn.close);
  for (const headers of [ISOLATION, {}]) {
    const { page } = await open(context, { headers, places: { "/blank.html": blankPage(`${cdn.origin}/cdn`) } });
    assert.deepEqual(await page.evaluate(relu), [0, 2]);
  }
});

test("a bundler's alias moves a program over from onnxruntime-web", async (context) => {
  const program = `import * as ort from "onnxruntime-web";
    window.answer = ort.InferenceSession.create("/cases/relu.onnx")
      .then((session) => session.run({ x: new ort.Tensor("float32", [-1, 2], [2]) }))
      .then(({ y }) => [...y.data]);`;
  await mkdir("moved", { recursive: true });
  await writeFile("moved/index.html", `<script type="module">${program}</script>`);
  const resolve = { alias: { "onnxruntime-web": "omnifer/ort" } };
  await build({ root: "moved", configFile: false, logLevel: "error", resolve });
  const { page } = await open(context, { path: "/index.html", places: { "/": "moved/dist/" }, headers: ISOLATION });
  assert.deepEqual(await page.evaluate(() => window.answer), [0, 2]);
});

test("a strict Content Security Policy stops no run", async (context) => {
  const headers = { "content-security-policy": "default-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'" };
  const { page } = await open(context, { headers });
  const failure = await failureOf(page, async () => {
    const { Session, Tensor } = await import("omnifer");
    const session = await Session.open("/cases/counter.onnx");
    await session.run({ count: new Tensor([2n ** 62n], []) }, { signal: new AbortController().signal, timeout: 300 });
  });
  assert.match(failure, /passed its timeout/);
});

test("files that are not served are named", async (context) => {
  for (const file of ["worker.js", "engine_relaxed.wasm"]) {
    const places = {
      "/blank.html": blankPage("/some"),
      [`/some/omnifer/browser/${file}`]: "none",
      "/some": "node_modules",
    };
    assert.match(
      await failureOf((await open(context, { places })).page, relu),
      new RegExp(`cannot .* from ".*/${file}"`),
    );
  }
});

test("what is too large for the address space is refused, and the engine goes on", async (context) => {
  const { page } = await open(context);
  const download = async () => (await import("omnifer")).Session.open("/cases/relu.onnx?slow&length=5000000000");
  assert.match(await failureOf(page, download), /too large for WebAssembly's address space: it has 5000000000 bytes/);
  const fill = async (size) => {
    const { Session, Tensor } = await import("omnifer");
    await (await Session.open("/cases/fill.onnx")).run({ size: new Tensor([BigInt(size)]) });
  };
  // In 32 bits, the bytes of the last two would be a few.
  for (const size of [2 ** 29, 2 ** 30 + 1, 2 ** 32 + 1])
    assert.match(await failureOf(page, fill, size), /at most 4 GiB/);
  assert.deepEqual(await page.evaluate(relu), [0, 2]);
});

test("what needs Node says so", async (context) => {
  const { page } = await open(context);
  assert.match(
    await failureOf(page, async () => (await import("omnifer")).Generator.open("folder")),
    /a Generator needs Node/,
  );
});

test("100,000 runs leave the engine's memory flat", async (context) => {
  const { page } = await open(context);
  await page.evaluate(relu);
  const [worker] = page.workers();
  // Where a large block lands shows how far the heap has been filled.
  await worker.evaluate(() => {
    const { set } = Uint8Array.prototype;
    Uint8Array.prototype.set = function (bytes, ...rest) {
      if (bytes.length === 1 << 22) self.landed = this.byteOffset;
      return set.call(this, bytes, ...rest);
    };
  });
  const runs = async (count) => {
    await page.evaluate(async (left) => {
      const { Tensor } = await import("omnifer");
      const run = (size) => window.session.run({ x: new Tensor(new Float32Array(size)) });
      for (let i = 0; i < left; i++) await run(4);
      await window.session.trim();
      await run(1 << 20);
    }, count);
    return worker.evaluate(() => self.landed);
  };
  const before = await runs(1000);
  const growth = (await runs(100_000)) - before;
  assert.ok(growth < 100_000, `the heap grew by ${growth} bytes`);
});
