// What the tests in Node share.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

export const CASES = process.env.OMNIFER_TEST_CASES;
export const place = (name) => join(CASES, name);

/** The start of a program in a child or a worker. */
export const PRELUDE = `
  const { Generator, Session, Tensor, libraryPath } = await import(${JSON.stringify(import.meta.resolve("omnifer"))});
  const place = (name) => ${JSON.stringify(CASES)} + "/" + name;
  const open = (name) => Session.open(place(name), { device: "cpu" });
  const ENDLESS = { count: new Tensor([2n ** 62n], []) };
`;

/** What a program prints. It must end by itself, with status 0. */
export async function inChild(program, variables = {}) {
  const words = ["--expose-gc", "--input-type=module", "--eval", PRELUDE + program];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, words, {
    env: { ...process.env, ...variables },
    timeout: 300_000,
  });
  return (stdout + stderr).trim();
}
