import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { ISOLATION } from "../server.js";
import { visit, withoutRelaxedSimd } from "./support.js";

const WORKER = "/node_modules/omnifer/browser/worker.js";

async function runAll(context, page) {
  const names = await page.evaluate(async () => {
    window.tests = (await import("/tests/browser/in_page.js")).tests;
    return Object.keys(window.tests);
  });
  for (const name of names) {
    await context.test(name, () => page.evaluate((chosen) => window.tests[chosen](), name));
  }
}

for (const [kind, settings] of Object.entries({
  isolated: { headers: ISOLATION },
  "not isolated": {},
  "without relaxed SIMD": { headers: ISOLATION, prepare: withoutRelaxedSimd },
})) {
  test(`a page that is ${kind}`, { timeout: 300_000 }, async (context) => {
    const { page, close } = await visit(settings);
    context.after(close);
    assert.equal(await page.evaluate(() => crossOriginIsolated), "headers" in settings);
    await runAll(context, page);
  });
}

/** Stands before the worker's code, and takes the first 2 GiB of the heap as soon as the engine has started. */
function fillLowHalf() {
  const { instantiate } = WebAssembly;
  WebAssembly.instantiate = async (module, imports) => {
    const instance = await instantiate(module, imports);
    const { malloc } = instance.exports;
    self.nextAddress = () => malloc(1 << 16) >>> 0;
    let isFilled = false;
    const take = (size) => {
      if (!isFilled) isFilled = malloc(1 << 30) !== 0 && malloc(1 << 30) !== 0;
      return malloc(size);
    };
    return { exports: { ...instance.exports, malloc: take } };
  };
}

test("a page whose addresses are negative as 32-bit integers", { timeout: 300_000 }, async (context) => {
  const worker = Buffer.from(`(${fillLowHalf})();${await readFile(`.${WORKER}`)}`);
  const { page, close } = await visit({ places: { [WORKER]: worker } });
  context.after(close);
  await page.evaluate(async () => {
    window.keepsWorker = await (await import("omnifer")).Session.open("/cases/relu.onnx");
  });
  await runAll(context, page);
  assert.ok((await page.workers()[0].evaluate(() => self.nextAddress())) > 2 ** 31);
});
