// The common tests in a second browser. Playwright cannot drive a stock Firefox, so the page reports by itself.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { blankPage, ISOLATION, PLACES, serve } from "../server.js";

// It can reach only this machine.
const PREFERENCES = { "network.dns.disabled": true, "network.proxy.type": 0, "network.trr.mode": 5 };

async function show(context, url) {
  const profile = await mkdtemp("firefox-");
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  await writeFile(`${profile}/user.js`, lines.join(""));
  const firefox = spawn("firefox-esr", ["--headless", "--no-remote", "--profile", profile, url], { stdio: "ignore" });
  context.after(() => firefox.kill());
}

for (const headers of [ISOLATION, {}]) {
  const isIsolated = headers === ISOLATION;
  test(`Firefox passes them ${isIsolated ? "with" : "without"} isolation`, { timeout: 300_000 }, async (context) => {
    const listener = createServer().listen(0, "127.0.0.1");
    context.after(() => listener.close().closeAllConnections());
    await once(listener, "listening");
    const report = `reportTo("http://127.0.0.1:${listener.address().port}")`;
    const page = `${blankPage()}<script type="module">(await import("/tests/browser/in_page.js")).${report}</script>`;
    const { origin, close } = await serve({ ...PLACES, "/blank.html": Buffer.from(page) }, headers);
    context.after(close);
    await show(context, `${origin}/blank.html`);
    const [request] = await once(listener, "request");
    const { crossOriginIsolated, outcomes } = await json(request);
    const failures = Object.entries(outcomes).filter(([, outcome]) => outcome !== "passed");
    assert.deepEqual([crossOriginIsolated, failures], [isIsolated, []]);
    assert.ok(Object.keys(outcomes).length > 50);
  });
}
