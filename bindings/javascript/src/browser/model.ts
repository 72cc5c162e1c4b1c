// A model in the worker, as the page sees it.
import { layoutOf } from "../dtypes.js";
import type { Description, Question, Request } from "../engine/model.js";
import { hasCode } from "../errors.js";
import type { OpenModel } from "../platform.js";
import { revive, Tensor, type Value } from "../tensor.js";
import type { StopSign } from "../worker/protocol.js";
import type { Connection } from "./connection.js";

/** The work's outcome, or at once the signal's reason: the worker has copies, so nothing need wait for it. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, stop: () => void): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      reject(signal.reason);
      stop();
    };
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** A message would copy all of the buffer that an array is a part of. */
function compact(tensor: Tensor): Tensor {
  const { data, shape, dtype } = tensor;
  if (Array.isArray(data) || data.byteLength === data.buffer.byteLength) return tensor;
  // Not `slice`, with which a Buffer makes a view.
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  return new Tensor(new (layoutOf(dtype).holder)(bytes.buffer), shape, dtype);
}

function raise(sign: StopSign): void {
  if (typeof sign === "string") URL.revokeObjectURL(sign);
  else Atomics.store(sign, 0, 1);
}

export class RemoteModel implements OpenModel {
  /** False once a Content Security Policy has kept the worker from reading a blob. */
  static #canStop = true;

  constructor(
    private readonly connection: Connection,
    private readonly id: number,
    readonly description: Description,
  ) {}

  async run(request: Request, signal: AbortSignal | undefined): Promise<[string, Value][]> {
    let sign: StopSign | undefined;
    if (signal && RemoteModel.#canStop) {
      sign = crossOriginIsolated ? new Int32Array(new SharedArrayBuffer(4)) : URL.createObjectURL(new Blob([" "]));
    }
    const stop = () => sign && raise(sign);
    const inputs = request.inputs.map(([name, value]): [string, Value] => [name, revive(value, compact)]);
    const order = { kind: "run", model: this.id, request: { ...request, inputs }, sign } as const;
    try {
      const outputs = await unlessAborted(this.connection.order<[string, unknown][]>(order).answer, signal, stop);
      return outputs.map(([name, value]) => [name, revive(value)]);
    } catch (error) {
      if (!hasCode(error, "CANCELLED") || signal?.aborted || typeof sign !== "string") throw error;
      RemoteModel.#canStop = false;
      return this.run(request, signal);
    } finally {
      stop();
    }
  }

  ask(question: Question): Promise<string> {
    return this.connection.order<string>({ kind: "ask", model: this.id, question }).answer;
  }

  release(): void {
    this.connection.tell({ kind: "release", id: this.id });
    this.connection.leave();
  }
}
