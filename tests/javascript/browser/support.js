// What the tests in Chromium share.
import { after } from "node:test";
import { launch } from "../chromium.js";
import { PLACES, serve } from "../server.js";

export const browser = await launch();
after(() => browser.close());

/** A page on a server of its own. `problems` gathers what it throws or logs as an error or a warning. */
export async function visit({ path = "/blank.html", places = {}, headers = {}, prepare, ...settings } = {}) {
  const server = await serve({ ...PLACES, ...places }, headers);
  const page = await browser.newPage(settings);
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
  if (prepare) await page.addInitScript(prepare);
  await page.goto(server.origin + path);
  return { page, problems, close: () => page.close().finally(server.close) };
}

/** For `prepare`: a browser that lacks relaxed SIMD. */
export function withoutRelaxedSimd() {
  WebAssembly.validate = () => false;
}
