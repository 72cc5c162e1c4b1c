// Starting the engine's WebAssembly.
import type { Folder, Library } from "../engine/library.js";
import { OmniferError } from "../errors.js";
import { bind, type Exports, Heap } from "./marshal.js";

/** Emscripten's files, whose bytes stay outside WebAssembly's memory. */
interface FileSystem {
  mkdirTree(path: string): void;
  writeFile(path: string, bytes: Uint8Array, options: { canOwn: boolean }): void;
  readdir(path: string): string[];
  stat(path: string): { mode: number };
  isDir(mode: number): boolean;
  unlink(path: string): void;
  rmdir(path: string): void;
}

type Engine = Exports & { FS: FileSystem; addFunction(body: () => number, signature: string): number };

/** Emscripten's loader, which stands before this code in the worker's file. */
declare function createEngine(settings: object): Promise<Engine>;

export interface WorkerLibrary extends Library {
  /** The address of a poll callback. */
  addPoll(shouldStop: () => boolean): number;
}

const PAGES_PER_GIB = 16384;

/** A shared memory reserves its largest size at once, and a phone may not allow 4 GiB. */
function reserveMemory(): WebAssembly.Memory {
  for (let maximum = 4 * PAGES_PER_GIB; ; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial: 256, maximum, shared: true });
    } catch (cause) {
      if (maximum > PAGES_PER_GIB / 4) continue;
      throw new OmniferError("OUT_OF_MEMORY", `the browser gives WebAssembly no memory: ${cause}`);
    }
  }
}

async function compile(url: string): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the server answered with ${response.status}`);
    const canStream = response.headers.get("content-type") === "application/wasm";
    return await (canStream
      ? WebAssembly.compileStreaming(response)
      : WebAssembly.compile(await response.arrayBuffer()));
  } catch (cause) {
    throw new OmniferError("NOT_FOUND", `cannot load Omnifer's engine from "${url}": ${cause}`);
  }
}

let folders = 0;

function makeFolder(files: FileSystem): Folder {
  const path = `/models/${folders++}`;
  const remove = (entry: string): void => {
    if (!files.isDir(files.stat(entry).mode)) {
      files.unlink(entry);
      return;
    }
    for (const name of files.readdir(entry)) if (name !== "." && name !== "..") remove(`${entry}/${name}`);
    files.rmdir(entry);
  };
  files.mkdirTree(path);
  return {
    path,
    async write(name, bytes) {
      files.mkdirTree(`${path}/${name}`.replace(/\/[^/]*$/, ""));
      files.writeFile(`${path}/${name}`, bytes, { canOwn: true });
    },
    remove: async () => remove(path),
  };
}

export async function start(url: string, threads: number): Promise<WorkerLibrary> {
  const module = await compile(url);
  const wasmMemory = reserveMemory();
  const engine = await new Promise<Engine>((resolve, reject) => {
    const instantiateWasm = (imports: WebAssembly.Imports, done: (made: unknown, module: unknown) => void) => {
      WebAssembly.instantiate(module, imports).then((instance) => done(instance, module), reject);
    };
    createEngine({ threads, wasmMemory, instantiateWasm, printErr: console.warn }).then(resolve, reject);
  });
  const heap = new Heap(wasmMemory, engine);
  const raw = bind(heap);
  const promising = Object.entries(raw).map(([name, call]) => [name, async (...given: unknown[]) => call(...given)]);
  return {
    raw,
    later: Object.fromEntries(promising),
    tensor(dtype, shape, elements) {
      const tensor = raw.omf_tensor_create(dtype, shape, "cpu");
      heap
        .view(raw.omf_tensor_data(tensor))
        .set(new Uint8Array(elements.buffer, elements.byteOffset, elements.byteLength));
      return tensor;
    },
    elements: (tensor) => heap.read(raw.omf_tensor_data(tensor), raw.omf_tensor_byte_size(tensor)),
    read: (address, size) => heap.read(address, size),
    makeFolder: async () => makeFolder(engine.FS),
    prefersFiles: true,
    addPoll: (shouldStop) => engine.addFunction(() => Number(shouldStop()), "ii"),
  };
}
