// The package in Node.
import * as fs from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { Fetcher } from "../engine/fetcher.js";
import { Model } from "../engine/model.js";
import { invalid, OmniferError } from "../errors.js";
import type { Platform } from "../platform.js";
import { library } from "./library.js";
import { NodeModel } from "./model.js";

function readFile(path: string): Promise<Uint8Array> {
  return fs.readFile(path).catch((cause: Error) => {
    throw new OmniferError("NOT_FOUND", `cannot read "${path}": ${cause.message}`, { cause });
  });
}

export const platform: Platform = {
  // Each run has all cores to call on, and memory of its own.
  lanes: (wanted = 4) => wanted,

  locate(place) {
    if (typeof place === "string" && !/^(https?|file):\/\//i.test(place)) return place;
    if (!URL.canParse(String(place))) throw invalid(`"${place}" is not a URL`);
    const url = new URL(place);
    return url.protocol === "file:" ? fileURLToPath(url) : url;
  },

  async open(opening, signal, onProgress) {
    const fetcher = new Fetcher({ signal, onProgress, readFile, mostBytes: Number.POSITIVE_INFINITY });
    return new NodeModel(await Model.open(library(), opening, fetcher));
  },

  library,
};
