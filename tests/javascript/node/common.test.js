import { readFile } from "node:fs/promises";
import { describe, test } from "node:test";
import { all } from "../common/all.js";
import { serve } from "../server.js";
import { CASES, place } from "./support.js";

const { origin, close } = await serve({ "/cases": CASES });
const tests = await all({ origin, place, bytes: (name) => readFile(place(name)) });

describe("what a page does too", () => {
  for (const [name, body] of Object.entries(tests)) test(name, { timeout: 120_000 }, body);
  test.after(close);
});
