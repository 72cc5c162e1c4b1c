// Serves files on loopback. The query of a URL may ask for a server's bad habits.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";

const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};
export const ISOLATION = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

async function answer(url, places, response) {
  const path = decodeURIComponent(url.pathname);
  const prefix = Object.keys(places)
    .sort((a, b) => b.length - a.length)
    .find((each) => path.startsWith(each));
  if (prefix === undefined || path.includes("..")) throw new Error("not here");
  const place = places[prefix];
  let body = Buffer.isBuffer(place) ? place : await readFile(place + path.slice(prefix.length));
  const asks = (habit) => url.searchParams.has(habit);
  if (asks("gzip")) {
    body = gzipSync(body);
    response.setHeader("content-encoding", "gzip");
  }
  if (!response.hasHeader("content-type"))
    response.setHeader("content-type", TYPES[extname(path)] ?? "application/octet-stream");
  response.setHeader("content-length", url.searchParams.get("length") ?? body.length);
  const part = asks("slow") || asks("cut") ? Math.ceil(body.length / 4) : body.length;
  for (let done = 0; done < body.length; done += part) {
    response.write(body.subarray(done, done + part));
    if (part < body.length) await setTimeout(100);
    if (asks("cut")) return response.destroy();
  }
  response.end();
}

/** `places` maps the start of a path to a folder, a file or a Buffer. The longest that fits counts. */
export async function serve(places, headers = {}) {
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    answer(new URL(request.url, "http://127.0.0.1"), places, response).catch(() => response.writeHead(404).end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  return { origin: `http://127.0.0.1:${server.address().port}`, close };
}

/** A page from which "omnifer" and "omnifer/ort" can be imported, with no bundler. */
export function blankPage(root = "/node_modules") {
  const imports = { omnifer: `${root}/omnifer/browser/index.js`, "omnifer/ort": `${root}/omnifer/browser/ort.js` };
  const map = `<script type="importmap">${JSON.stringify({ imports })}</script>`;
  return Buffer.from(`<!doctype html><link rel="icon" href="data:,">${map}`);
}

/** What a test's page needs. */
export const PLACES = {
  "/blank.html": blankPage(),
  "/cases": process.env.OMNIFER_TEST_CASES,
  "/node_modules": "node_modules",
  "/tests": "tests/javascript",
};
