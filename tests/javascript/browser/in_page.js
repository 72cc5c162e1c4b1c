// A page's side of the tests that Node has too.
import { all } from "../common/all.js";

// Their last bits are those of this machine's own instruction set.
const ROUNDED = ["digits", "digits_plain", "external_data", "network"];

const place = (name) => `/cases/${name}`;
const bytes = async (name) => new Uint8Array(await (await fetch(place(name))).arrayBuffer());

export const tests = await all({ origin: location.origin, place, bytes }, ROUNDED);

/** For a browser that nothing drives: runs them all, and posts each one's outcome. */
export async function reportTo(url) {
  const outcomes = {};
  for (const [name, body] of Object.entries(tests)) outcomes[name] = await body().then(() => "passed", String);
  await fetch(url, { method: "POST", body: JSON.stringify({ crossOriginIsolated, outcomes }) });
}
