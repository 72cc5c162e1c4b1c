// Times models in Chromium, here and in onnxruntime-web: node web.js FOLDER, which web_cases.py has written.
// The engines take turns, each in a page of its own, and each one's shortest run counts.
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";
import { launch } from "../../tests/javascript/chromium.js";
import { ISOLATION, serve } from "../../tests/javascript/server.js";

const ROUNDS = Number(process.env.OMNIFER_BENCH_ROUNDS ?? 12);
/** Whether to take the engine for browsers that lack relaxed SIMD. */
const IS_PLAIN = process.env.OMNIFER_BENCH_PLAIN === "1";
const RUNS = 3;
const folder = process.argv[2];
const cases = JSON.parse(await readFile(`${folder}/cases.json`, "utf8"));
const places = { "/blank.html": Buffer.from("<!doctype html>"), "/cases": folder, "/": "./" };
const [server, browser] = [await serve(places, ISOLATION), await launch()];
/** Each engine's own files, as its pages have asked for them. */
const downloads = { omnifer: new Set(), onnxruntime: new Set() };

/** @param {{engine: string, name: string, threads: number}} given */
async function open(given) {
  const page = await browser.newPage();
  if (IS_PLAIN && given.engine === "omnifer") await page.addInitScript("WebAssembly.validate = () => false");
  page.context().on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (pathname.startsWith("/node_modules/")) downloads[given.engine].add(pathname.slice(1));
  });
  await page.goto(`${server.origin}/blank.html`);
  const prepare = async (settings) => {
    window.time = await (await import("/benchmarks/javascript/web_page.js")).prepare(settings);
  };
  await page.evaluate(prepare, { ...given, ports: cases[given.name] });
  return page;
}

/** @param {string} name @param {number} threads */
async function race(name, threads) {
  const pages = [];
  for (const engine of Object.keys(downloads)) pages.push(await open({ engine, name, threads }));
  const best = pages.map(() => Infinity);
  for (let turn = 0; turn < ROUNDS * pages.length * RUNS; turn++) {
    const index = Math.floor(turn / RUNS) % pages.length;
    best[index] = Math.min(best[index], await pages[index].evaluate(() => window.time()));
  }
  for (const page of pages) await page.close();
  return best;
}

console.log(
  `Chromium ${browser.version()}\n\n| model | threads | Omnifer, ms | onnxruntime-web, ms | speed |\n|---|---|---|---|---|`,
);
for (const threads of (process.env.OMNIFER_BENCH_THREADS ?? "1,2").split(",").map(Number)) {
  let logarithms = 0;
  for (const name of Object.keys(cases)) {
    const [ours, theirs] = await race(name, threads);
    logarithms += Math.log(theirs / ours);
    console.log(`| ${name} | ${threads} | ${ours.toFixed(1)} | ${theirs.toFixed(1)} | ${(theirs / ours).toFixed(2)} |`);
  }
  console.log(`| geometric mean | ${threads} | | | ${Math.exp(logarithms / Object.keys(cases).length).toFixed(2)} |`);
}
for (const [engine, paths] of Object.entries(downloads)) {
  const files = await Promise.all([...paths].map((path) => readFile(path)));
  const megabytes = (parts) => (parts.reduce((sum, part) => sum + part.length, 0) / 1e6).toFixed(2);
  const [names, packed] = [[...paths].map((path) => basename(path)), files.map((file) => gzipSync(file))];
  console.log(`${engine} downloads ${megabytes(files)} MB, or ${megabytes(packed)} MB with gzip: ${names.join(", ")}`);
}
await browser.close();
server.close();
