// The page's search. `?from=URL` names another folder that has onnx/model.onnx and vocab.txt.
import { Session } from "omnifer";
import { embedder, rank, SENTENCES } from "./minilm.js";

const HUB = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main";
const folder = new URLSearchParams(location.search).get("from") ?? HUB;
const [query, bar, status, results] = ["query", "bar", "status", "results"].map((id) => document.getElementById(id));

/** @param {import("omnifer").Progress} progress */
function showProgress({ loaded, total }) {
  const megabytes = (bytes) => Math.round(bytes / 1e6);
  if (total) bar.value = loaded / total;
  status.textContent = `Downloading the model: ${megabytes(loaded)}${total ? ` of ${megabytes(total)}` : ""} MB`;
}

/** @param {{text: string, score?: number}[]} rows */
function show(rows) {
  const items = rows.map(({ text, score }) => {
    const item = document.getElementById("row").content.cloneNode(true);
    item.querySelector("span").textContent = text;
    item.querySelector("b").textContent = score?.toFixed(2) ?? "";
    item.querySelector("li").style.setProperty("--score", Math.max(score ?? 0, 0));
    return item;
  });
  results.replaceChildren(...items);
}

/** @param {Error} error */
function showFailure(error) {
  if (error.name === "AbortError") return;
  bar.hidden = true;
  status.textContent = error.message;
}

async function readVocabulary() {
  const response = await fetch(`${folder}/vocab.txt`);
  if (!response.ok) throw new Error(`cannot download ${response.url}: the server answered with ${response.status}`);
  return response.text();
}

async function start() {
  const opening = Session.open(`${folder}/onnx/model.onnx`, { onProgress: showProgress });
  const embed = embedder(...(await Promise.all([opening, readVocabulary()])));
  status.textContent = "Reading the sentences";
  const entries = await Promise.all(SENTENCES.map(async (text) => ({ text, vector: await embed(text) })));
  bar.hidden = true;

  let latest = new AbortController();
  async function search() {
    latest.abort(); // Each key makes the search before it useless.
    latest = new AbortController();
    if (query.value.trim() === "") {
      status.textContent = "Ready. What you type stays on this device.";
      return show(entries);
    }
    const began = performance.now();
    show(rank(await embed(query.value, latest.signal), entries));
    status.textContent = `Searched in ${Math.round(performance.now() - began)} ms`;
  }
  query.addEventListener("input", () => search().catch(showFailure));
  await search();
}

show(SENTENCES.map((text) => ({ text })));
start().catch(showFailure);
