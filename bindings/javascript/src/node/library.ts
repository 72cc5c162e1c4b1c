// Loading the addon, and through it the process's one libomnifer.
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Folder, Library } from "../engine/library.js";
import { OMF_ABI_VERSION, VERSION } from "../engine/raw.g.js";
import { errorOf, OmniferError } from "../errors.js";

type Loaded = Pick<Library, "raw" | "later" | "read" | "elements">;
interface Addon {
  load(name: string, path: string, makeError: typeof errorOf): Loaded;
}

const FILE_NAMES: Partial<Record<NodeJS.Platform, string>> = { win32: "omnifer.dll", darwin: "libomnifer.dylib" };

function load(): Loaded {
  const system = `${process.platform}-${process.arch}`;
  const folder = join(dirname(fileURLToPath(import.meta.url)), "..", "native", system);
  if (!existsSync(folder))
    throw new OmniferError("UNSUPPORTED", `Omnifer has no build for ${system}: there is no ${folder}`);
  const name = FILE_NAMES[process.platform] ?? "libomnifer.so";
  const named = process.env.OMNIFER_LIBRARY;
  const path = named ? resolve(named) : join(folder, name);
  // Not `require`: each copy of this module needs an instance of its own, with its own class of errors.
  const addon = { exports: {} as Addon };
  process.dlopen(addon, join(folder, "omnifer.node"));
  let loaded: Loaded;
  try {
    // macOS knows a loaded library by its install name.
    loaded = addon.exports.load(process.platform === "darwin" ? `@rpath/${name}` : name, path, errorOf);
  } catch (cause) {
    const whence = named ? ", which OMNIFER_LIBRARY names" : "";
    throw new OmniferError("NOT_FOUND", `cannot load ${path}${whence}: ${(cause as Error).message}`, { cause });
  }
  const { raw } = loaded;
  if (raw.omf_abi_version() >= OMF_ABI_VERSION) return loaded;
  throw new OmniferError(
    "UNSUPPORTED",
    `this process has loaded Omnifer ${raw.omf_version()} (ABI version ${raw.omf_abi_version()}) from ` +
      `${raw.omf_library_path()}, but the npm package ${VERSION} needs ABI version ${OMF_ABI_VERSION}. Upgrade the older one.`,
  );
}

async function makeFolder(): Promise<Folder> {
  const path = await mkdtemp(join(tmpdir(), "omnifer-"));
  return {
    path,
    async write(name, bytes) {
      await mkdir(dirname(join(path, name)), { recursive: true });
      await writeFile(join(path, name), bytes);
    },
    remove: () => rm(path, { recursive: true, force: true }),
  };
}

function complete(loaded: Loaded): Library {
  return {
    ...loaded,
    tensor: (dtype, shape, elements) => loaded.raw.omf_tensor_wrap(dtype, shape, 0, elements, "cpu", 0, 0),
    makeFolder,
    prefersFiles: false,
  };
}

let only: Library | undefined;

/** It is loaded when first needed, so that a page's code can be imported on a server. */
export function library(): Library {
  only ??= complete(load());
  return only;
}
