// A session's handle, and the steps of a run that are the same in Node and in a page's worker.
import { type DType, layoutOf } from "../dtypes.js";
import type { Value } from "../tensor.js";
import type { EngineOptions, Port } from "../types.js";
import type { Fetcher } from "./fetcher.js";
import { type Files, openFiles } from "./files.js";
import type { Library } from "./library.js";
import { withOptions } from "./options.js";
import { omf_dtype, type Raw } from "./raw.g.js";
import { lending, take, times } from "./values.js";

export interface Opening extends Files {
  options: EngineOptions;
}

export interface Description {
  inputs: Port[];
  outputs: Port[];
  metadata: Record<string, string>;
  device: string;
}

/** Its values have been checked. */
export interface Request {
  inputs: [string, Value][];
  wanted: string[];
  timeout: number;
}

export type Question = "statistics" | "placement" | "profile" | "trim";

function portOf(raw: Raw, port: number): Port {
  const [dtype, rank] = [raw.omf_port_dtype(port), raw.omf_port_rank(port)];
  const size = (axis: number) => {
    const fixed = raw.omf_port_dim(port, axis);
    return fixed >= 0 ? fixed : raw.omf_port_dim_name(port, axis) || null;
  };
  return {
    name: raw.omf_port_name(port),
    type: raw.omf_port_type(port),
    dtype: dtype === omf_dtype.UNDEFINED ? undefined : layoutOf(dtype).dtype,
    shape: rank < 0 ? undefined : times(rank, size),
    required: raw.omf_port_required(port) !== 0,
  };
}

function describe(raw: Raw, session: number): Description {
  const property = (index: number) => [
    raw.omf_session_metadata_key(session, index),
    raw.omf_session_metadata_value(session, index),
  ];
  return {
    inputs: times(raw.omf_session_input_count(session), (index) => portOf(raw, raw.omf_session_input(session, index))),
    outputs: times(raw.omf_session_output_count(session), (index) =>
      portOf(raw, raw.omf_session_output(session, index)),
    ),
    metadata: Object.fromEntries(times(raw.omf_session_metadata_count(session), property)),
    device: raw.omf_session_device(session),
  };
}

export class Model {
  readonly description: Description;
  readonly #dtypes: Map<string, DType | undefined>;

  private constructor(
    readonly library: Library,
    readonly handle: number,
  ) {
    this.description = describe(library.raw, handle);
    this.#dtypes = new Map(this.description.inputs.map((port) => [port.name, port.dtype]));
  }

  static async open(library: Library, opening: Opening, fetcher: Fetcher): Promise<Model> {
    const open = (options: number) => openFiles(library, opening, options, fetcher);
    return new Model(library, await withOptions(library, opening.options, open));
  }

  /** `execute` is given the handle of a run that is ready. */
  async run(request: Request, execute: (run: number) => Promise<void> | void): Promise<[string, Value][]> {
    const { library } = this;
    const { raw } = library;
    const run = raw.omf_run_create(this.handle);
    try {
      for (const [name, value] of request.inputs) {
        lending(library, value, (handle) => raw.omf_run_set_input(run, name, handle), this.#dtypes.get(name));
      }
      for (const name of request.wanted) raw.omf_run_want_output(run, name);
      if (request.timeout > 0) raw.omf_run_set_timeout(run, request.timeout / 1000);
      const executing = execute(run);
      // The engine has borrowed the inputs, so something must hold them.
      if (executing) await executing.finally(() => request);
      const output = (index: number) => take(library, raw.omf_run_output(run, index));
      return times(raw.omf_run_output_count(run), (index) => [raw.omf_run_output_name(run, index), output(index)]);
    } finally {
      raw.omf_run_release(run);
    }
  }

  /** Gives JSON, or "". */
  async ask(question: Question): Promise<string> {
    const { later } = this.library;
    if (question === "statistics") return later.omf_session_statistics(this.handle);
    if (question === "placement") return later.omf_session_placement(this.handle);
    if (question === "profile") return later.omf_session_profile(this.handle);
    await later.omf_session_trim(this.handle);
    return "";
  }

  release(): void {
    this.library.raw.omf_session_release(this.handle);
  }
}
