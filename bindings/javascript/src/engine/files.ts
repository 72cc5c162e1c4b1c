// Opening a model, with its files from wherever they are.
import * as check from "../checks.js";
import { hasCode, invalid, OmniferError } from "../errors.js";
import type { Fetcher, Located } from "./fetcher.js";
import type { Folder, Library } from "./library.js";

export interface Files {
  model: Located;
  externalData: [string, Located][];
  externalFolder: Located | undefined;
}

/** The engine reads the model where it is. */
async function openInPlace(library: Library, files: Files, options: number, fetcher: Fetcher): Promise<number> {
  const { raw, later } = library;
  for (const [name, file] of files.externalData) {
    raw.omf_options_set_external_data(options, check.text("a file's name", name), await fetcher.read(file));
  }
  if ("path" in files.model) return later.omf_session_open(files.model.path, options);
  const bytes = await fetcher.read(files.model);
  // Another thread reads them, so something must hold them until then.
  return later.omf_session_open_bytes(bytes, options).finally(() => bytes);
}

/** The engine has checked the locations that a model names, but not those that a caller does. */
function confined(name: string): string {
  const parts = check.text("a file's name", name).split(/[/\\]/);
  if (parts[0] === "" || parts.includes("..")) throw invalid(`"${name}" must be a relative path without ".."`);
  return name;
}

function folderUrl({ model, externalFolder }: Files): URL | undefined {
  if (externalFolder === undefined) {
    return "url" in model && /^https?:/.test(model.url) ? new URL(".", model.url) : undefined;
  }
  if (!("url" in externalFolder)) return undefined;
  const url = new URL(externalFolder.url);
  if (!url.pathname.endsWith("/")) url.pathname += "/";
  return url;
}

/** The model goes into a folder, and the files that the engine misses there are fetched. */
async function openInFolder(library: Library, files: Files, options: number, fetcher: Fetcher, folder: Folder) {
  const name = ".model.onnx";
  const path = `${folder.path}/${name}`;
  const base = folderUrl(files);
  await folder.write(name, await fetcher.read(files.model));
  for (const [location, file] of files.externalData) await folder.write(confined(location), await fetcher.read(file));
  try {
    return await library.later.omf_session_open(path, options);
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  }
  const found: Record<string, string | null> = JSON.parse(await library.later.omf_inspect(path)).external_data;
  for (const location of Object.keys(found).filter((each) => found[each] === null)) {
    if (!base) {
      const cure = "Open the model by its URL, or give externalData or externalFolder";
      throw new OmniferError("INVALID_MODEL", `the model's data is in the file "${location}". ${cure}`);
    }
    const url = new URL(confined(location).split("/").map(encodeURIComponent).join("/"), base).href;
    await folder.write(location, await fetcher.read({ url }));
  }
  return library.later.omf_session_open(path, options);
}

/** Gives a session's handle. */
export async function openFiles(library: Library, files: Files, options: number, fetcher: Fetcher): Promise<number> {
  const { model, externalFolder } = files;
  if (externalFolder && !("url" in externalFolder)) {
    if (!("path" in externalFolder)) throw invalid("externalFolder must be a path or a URL");
    library.raw.omf_options_set_external_folder(options, externalFolder.path);
  }
  if (!library.prefersFiles && !folderUrl(files)) return openInPlace(library, files, options, fetcher);
  const folder = await library.makeFolder();
  try {
    return await openInFolder(library, files, options, fetcher, folder);
  } catch (error) {
    if (!(error instanceof OmniferError)) throw error;
    const known = "url" in model ? model.url.slice(0, 200) : "path" in model ? model.path : "the bytes";
    const message = error.message.replace(/"[^"]*\.model\.onnx"/g, () => `"${known}"`);
    throw message === error.message ? error : new OmniferError(error.code, message);
  } finally {
    await folder.remove();
  }
}
