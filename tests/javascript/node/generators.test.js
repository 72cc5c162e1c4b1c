// Generators, on a model that always says one thing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Generator, Tensor } from "omnifer";
import { place } from "./support.js";

const generator = await Generator.open(place("reciter"), { device: "cpu" });
const hello = [
  { role: "system", content: "é" },
  { role: "user", content: "Hello" },
];
const answer = async (options) => generator.chat(hello, options).text();

test("prompts are text or tokens", async () => {
  assert.deepEqual(generator.encode("Hi"), [72, 105]);
  assert.equal(await generator.complete("Hi").text(), ", 🦀!");
  const two = generator.complete([72], { maxTokens: 2 });
  assert.deepEqual([await two.text(), two.finishReason], ["i,", "length"]);
  assert.deepEqual([generator.device, generator.statistics().generatedTokens], ["cpu", 10]);
});

test("a chat comes in whole characters, once", async () => {
  const generation = generator.chat(hello, { logProbabilities: true });
  const pieces = [];
  for await (const piece of generation) pieces.push(piece);
  assert.ok(pieces[0].token === 72 && Math.abs(pieces[0].logProbability) < 1e-6);
  assert.deepEqual([pieces.map(({ text }) => text).join("|"), generation.finishReason], ["H|i|,| ||||🦀|!|", "end"]);
  assert.equal(generator.decode(generation.promptTokens), "system\néuser\nHelloassistant\n");
  await assert.rejects(generation.text(), /only once/);
});

test("every setting arrives", async () => {
  const constrained = [{ stop: ", " }, { stop: ["?", "!"] }, { regex: "no" }, { jsonSchema: { const: 7 } }];
  assert.deepEqual(await Promise.all(constrained.map(answer)), ["Hi", "Hi, 🦀", "no", "7"]);
  const wild = { temperature: 99, seed: 1n, maxTokens: 9 };
  assert.equal(await answer(wild), await answer(wild));
  assert.notEqual(await answer(wild), "Hi, 🦀!");
  for (const [name, known] of Object.entries({
    topK: "topK",
    topP: "top_p",
    minP: "min_p",
    repetitionPenalty: "repetition_penalty",
  })) {
    await assert.rejects(answer({ [name]: -1 }), new RegExp(`${known} must`));
  }
  await assert.rejects(answer({ max_tokens: 1 }), /no option "max_tokens"/);
  await assert.rejects(generator.complete([], { features: new Tensor([1]) }).text(), /no features/);
});

test("a signal stops it, and so does leaving the loop", async () => {
  const controller = new AbortController();
  const read = async () => {
    for await (const _ of generator.chat(hello, { signal: controller.signal })) controller.abort();
  };
  await assert.rejects(read, { name: "AbortError" });
  const before = generator.statistics().generatedTokens;
  for await (const _ of generator.chat(hello)) break;
  await generator.complete([72], { maxTokens: 5 }).text();
  assert.ok(generator.statistics().generatedTokens - before <= 7);
});

test("many generations go on at once, also after it is closed", async () => {
  const generations = Array.from({ length: 40 }, () => generator.chat(hello));
  await generator.close();
  assert.deepEqual(new Set(await Promise.all(generations.map((each) => each.text()))), new Set(["Hi, 🦀!"]));
  assert.throws(() => generator.chat(hello), /the generator is closed/);
});
