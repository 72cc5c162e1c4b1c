// Every operator, in WebAssembly's 32-bit address space.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { promisify } from "node:util";
import { ISOLATION } from "../server.js";
import { visit, withoutRelaxedSimd } from "./support.js";

const python = async (...words) =>
  (await promisify(execFile)("python", ["-B", process.env.OMNIFER_TEST_NODES, ...words])).stdout;

async function answerAll() {
  const { Session } = await import("omnifer");
  const { decode, encode } = await import("/tests/common/cases.js");
  const lines = [];
  for (const line of (await (await fetch("/nodes/tests.txt")).text()).split("\n")) {
    const [name, ...columns] = line.split("\t");
    const inputs = columns.map((column) => column.split(" ")).map((words) => [words.shift(), decode(words)]);
    try {
      const session = await Session.open(`/nodes/${name}.onnx`);
      const outputs = await session.run(Object.fromEntries(inputs)).finally(() => session.close());
      lines.push([name, ...session.outputs.map((port) => encode(outputs[port.name]))].join("\t"));
    } catch (error) {
      lines.push(`${name}\terror: ${JSON.stringify(error.message)}`);
    }
  }
  return lines.join("\n");
}

await python("write", "nodes");

for (const [engine, prepare] of [["relaxed"], ["plain", withoutRelaxedSimd]]) {
  test(`the ${engine} engine passes onnx's node tests`, async (context) => {
    const { page, close } = await visit({ places: { "/nodes": "nodes" }, headers: ISOLATION, prepare });
    context.after(close);
    await writeFile("nodes/answers.txt", await page.evaluate(answerAll));
    assert.match(await python("judge", "nodes/answers.txt"), /^\d{4} were judged\n$/);
  });
}
