// The worker in which a page's models run.
import { Fetcher } from "../engine/fetcher.js";
import { Model, type Opening } from "../engine/model.js";
import { hasCode, OmniferError } from "../errors.js";
import type { Value } from "../tensor.js";
import type { Progress } from "../types.js";
import { start, type WorkerLibrary } from "./library.js";
import { MOST_MODEL_BYTES, type Order, type StopSign, type ToPage, type ToWorker } from "./protocol.js";

const models = new Map<number, Model>();
const openings = new Map<number, AbortController>();
let starting: Promise<WorkerLibrary>;
let poll = 0;
let sign: StopSign | undefined;

function send(message: ToPage, transfer: Transferable[] = []): void {
  postMessage(message, { transfer });
}

function shouldStop(): boolean {
  if (typeof sign !== "string") return sign !== undefined && Atomics.load(sign, 0) !== 0;
  try {
    const request = new XMLHttpRequest();
    request.open("GET", sign, false);
    request.send();
    return false;
  } catch {
    return true;
  }
}

function buffersOf(value: Value): ArrayBuffer[] {
  if (Array.isArray(value)) return value.flatMap(buffersOf);
  return value === null || value instanceof Map || Array.isArray(value.data) ? [] : [value.data.buffer as ArrayBuffer];
}

async function open(id: number, opening: Opening): Promise<Model> {
  const controller = new AbortController();
  openings.set(id, controller);
  try {
    const onProgress = (progress: Progress) => send({ id, kind: "progress", progress });
    const fetcher = new Fetcher({ signal: controller.signal, onProgress, mostBytes: MOST_MODEL_BYTES });
    // The model and the engine arrive side by side.
    const [library] = await Promise.all([starting, fetcher.prefetch(opening.model)]);
    const model = await Model.open(library, opening, fetcher);
    models.set(id, model);
    return model;
  } finally {
    openings.delete(id);
  }
}

async function obey(order: Order & { id: number }): Promise<void> {
  const { id } = order;
  if (order.kind === "open") return send({ id, kind: "done", result: (await open(id, order.opening)).description });
  const model = models.get(order.model) as Model;
  if (order.kind === "ask") return send({ id, kind: "done", result: await model.ask(order.question) });
  const { raw } = model.library;
  const outputs = await model.run(order.request, (run) => {
    sign = order.sign;
    if (sign !== undefined) raw.omf_run_set_poll(run, poll, 0);
    raw.omf_run_execute(run);
  });
  send(
    { id, kind: "done", result: outputs },
    outputs.flatMap(([, value]) => buffersOf(value)),
  );
}

/** Nothing that the engine holds can be trusted after it has trapped. */
function giveUp(error: unknown): void {
  const known = error instanceof OmniferError ? error : new OmniferError("INTERNAL", `the engine has failed: ${error}`);
  send({ kind: "broken", code: known.code, message: known.message });
}

function report(id: number, error: unknown): void {
  if (hasCode(error, "OUT_OF_MEMORY") && !/memory_limit|WebAssembly/.test(error.message)) {
    const cause = "WebAssembly's address space has at most 4 GiB, for all of a page's models";
    send({ id, kind: "failed", code: error.code, message: `${error.message}. ${cause}` });
  } else if (error instanceof OmniferError) {
    send({ id, kind: "failed", code: error.code, message: error.message });
  } else if (error instanceof WebAssembly.RuntimeError || error instanceof RangeError) {
    giveUp(error);
  } else {
    send({ id, kind: "failed", code: "INTERNAL", message: String(error) });
  }
}

function receive({ data: message }: MessageEvent<ToWorker>): void {
  switch (message.kind) {
    case "start":
      starting = start(message.engine, message.threads);
      starting.then((library) => {
        poll = library.addPoll(shouldStop);
      }, giveUp);
      break;
    case "abort":
      openings.get(message.id)?.abort(new OmniferError("CANCELLED", "the opening was aborted"));
      break;
    case "release":
      models.get(message.id)?.release();
      models.delete(message.id);
      break;
    default:
      obey(message).catch((error) => report(message.id, error));
  }
}

// The engine's threads load this file too, and Emscripten's code takes their messages.
if (!self.name.startsWith("em-pthread")) addEventListener("message", receive);
