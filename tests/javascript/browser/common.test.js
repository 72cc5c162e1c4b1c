import assert from "node:assert/strict";
import { test } from "node:test";
import { ISOLATION } from "../server.js";
import { visit, withoutRelaxedSimd } from "./support.js";

// Their last bits are those of this machine's own instruction set.
const ROUNDED = ["digits", "digits_plain", "external_data", "network"];

async function loadTests(rounded) {
  const { all } = await import("/tests/common/all.js");
  const place = (name) => `/cases/${name}`;
  const bytes = async (name) => new Uint8Array(await (await fetch(place(name))).arrayBuffer());
  window.tests = await all({ origin: location.origin, place, bytes }, rounded);
  return [crossOriginIsolated, Object.keys(window.tests)];
}

for (const [kind, settings] of Object.entries({
  isolated: { headers: ISOLATION },
  "not isolated": {},
  "without relaxed SIMD": { headers: ISOLATION, prepare: withoutRelaxedSimd },
})) {
  test(`a page that is ${kind}`, async (context) => {
    const { page, close } = await visit(settings);
    context.after(close);
    const [isIsolated, names] = await page.evaluate(loadTests, ROUNDED);
    assert.equal(isIsolated, "headers" in settings);
    for (const name of names) {
      await context.test(name, { timeout: 120_000 }, () => page.evaluate((chosen) => window.tests[chosen](), name));
    }
  });
}
