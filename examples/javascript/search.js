// Semantic search with MiniLM: node search.js model.onnx vocab.txt QUERY
// The files are onnx/model.onnx and vocab.txt of huggingface.co/Xenova/all-MiniLM-L6-v2.
import { readFile } from "node:fs/promises";
import { Session } from "omnifer";
import { embedder, rank, SENTENCES } from "./minilm.js";

const [model, vocabulary, query] = process.argv.slice(2);
const embed = embedder(await Session.open(model), await readFile(vocabulary, "utf8"));
const entries = await Promise.all(SENTENCES.map(async (text) => ({ text, vector: await embed(text) })));
for (const [index, { text, score }] of rank(await embed(query), entries)
  .slice(0, 4)
  .entries()) {
  console.log(`${index + 1}. ${score.toFixed(2).padStart(5)}  ${text}`);
}
