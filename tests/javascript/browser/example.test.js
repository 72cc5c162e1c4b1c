// The example page on a phone's screen, from typing to results: as plain files, and through Vite.
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import { build, createServer } from "vite";
import { serve } from "../server.js";
import { browser } from "./support.js";

const EXAMPLE = resolve("examples/javascript");
const VITE = { root: EXAMPLE, configFile: false, logLevel: "error" };
const MINILM = {
  "/onnx/model.onnx": process.env.OMNIFER_TEST_MINILM,
  "/vocab.txt": process.env.OMNIFER_TEST_VOCABULARY,
};

async function served(context, places, headers) {
  const server = await serve(places, headers);
  context.after(server.close);
  return server.origin;
}

async function visit(context, origin, places = MINILM) {
  const hub = await served(context, places, { "access-control-allow-origin": "*" });
  const page = await browser.newPage({ viewport: { width: 360, height: 640 }, isMobile: true });
  context.after(() => page.close());
  page.setDefaultTimeout(180_000);
  await page.addInitScript(() => {
    window.shares = [];
    const note = (changes) => window.shares.push(...changes.map(({ target }) => target.value));
    new MutationObserver(note).observe(document, { subtree: true, attributeFilter: ["value"] });
  });
  await page.goto(`${origin}/index.html?from=${hub}`);
  return page;
}

async function search(context, origin) {
  const page = await visit(context, origin);
  const field = page.getByLabel("Search by meaning");
  const first = page.getByRole("listitem").first();
  // What is typed during the download counts. The score is also what onnxruntime gives.
  await field.pressSequentially("How do I cook pasta sauce?");
  await first.filter({ hasText: /^Simmer the tomatoes.*0\.42$/ }).waitFor();
  const shares = await page.evaluate(() => window.shares);
  assert.ok(shares.length > 2 && shares[0] < 1 && shares.at(-1) === 1, `the bar showed ${shares}`);
  assert.ok(await page.getByRole("progressbar").isHidden());
  await field.clear();
  await field.pressSequentially("football match");
  await first.filter({ hasText: "winning goal" }).waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  await page.screenshot({ path: "example.png" });
}

test("the example searches from a plain script", async (context) => {
  await search(context, await served(context, { "/node_modules": "node_modules", "/": `${EXAMPLE}/` }));
});

test("the example searches from Vite's build", async (context) => {
  await build({ ...VITE, build: { outDir: resolve("built"), emptyOutDir: true } });
  await search(context, await served(context, { "/": "built/" }));
});

test("the example searches from Vite's server", async (context) => {
  const server = await (await createServer({ ...VITE, server: { host: "127.0.0.1", port: 0 } })).listen();
  context.after(() => server.close());
  await search(context, `http://127.0.0.1:${server.httpServer.address().port}`);
});

test("the example says when its model is missing", async (context) => {
  const origin = await served(context, { "/node_modules": "node_modules", "/": `${EXAMPLE}/` });
  const page = await visit(context, origin, { "/vocab.txt": MINILM["/vocab.txt"] });
  await page
    .getByRole("status")
    .filter({ hasText: /model\.onnx.*404/ })
    .waitFor();
});
