// The package in a browser.
import { type Located, requireRoom } from "../engine/fetcher.js";
import type { Description, Opening } from "../engine/model.js";
import { invalid, OmniferError } from "../errors.js";
import type { Platform } from "../platform.js";
import { MOST_MODEL_BYTES } from "../worker/protocol.js";
import { Connection } from "./connection.js";
import { RemoteModel, unlessAborted } from "./model.js";

function refuse(what: string): never {
  throw new OmniferError("UNSUPPORTED", `${what} needs Node: a browser has only sessions, on the CPU`);
}

/** A message would copy all of the buffer that the bytes are a part of. */
function compact(file: Located): Located {
  if (!("bytes" in file)) return file;
  requireRoom(file.bytes.length, MOST_MODEL_BYTES);
  return file.bytes.length === file.bytes.buffer.byteLength ? file : { bytes: file.bytes.slice() };
}

export const platform: Platform = {
  lanes: () => 1,

  locate(place) {
    try {
      return new URL(place, globalThis.document?.baseURI ?? location.href);
    } catch {
      throw invalid(`"${place}" is not a URL`);
    }
  },

  async open(given, signal, onProgress) {
    const { device, operators } = given.options;
    if (operators?.length) refuse("a library of operators");
    if (/^cuda(:|$)/.test(String(device))) {
      throw new OmniferError("DEVICE_ERROR", `device "${device}" needs Node: a browser has only the CPU`);
    }
    const externalData: Opening["externalData"] = given.externalData.map(([name, file]) => [name, compact(file)]);
    const opening = { ...given, model: compact(given.model), externalData };
    const connection = Connection.join();
    const { id, answer } = connection.order<Description>({ kind: "open", opening }, onProgress);
    const opened = answer.then((description) => new RemoteModel(connection, id, description));
    opened.catch(() => connection.leave());
    return unlessAborted(opened, signal, () => {
      connection.tell({ kind: "abort", id });
      opened.then((late) => late.release()).catch(() => {});
    });
  },

  library: refuse,
};
