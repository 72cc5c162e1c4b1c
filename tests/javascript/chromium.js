// Starts the Chromium on PATH, or the one that CHROMIUM names. It can reach only this machine.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}

/** A page from which "omnifer" and "omnifer/ort" can be imported, with no bundler. */
export function blankPage(root = "/node_modules") {
  const imports = { omnifer: `${root}/omnifer/browser/index.js`, "omnifer/ort": `${root}/omnifer/browser/ort.js` };
  const map = `<script type="importmap">${JSON.stringify({ imports })}</script>`;
  return Buffer.from(`<!doctype html><link rel="icon" href="data:,">${map}`);
}
