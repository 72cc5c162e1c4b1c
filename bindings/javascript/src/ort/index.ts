/**
 * The interface of `onnxruntime-common`, with Omnifer as its back end.
 * @module omnifer/ort
 */
import * as common from "onnxruntime-common";
import { backend } from "./backend.js";

common.registerBackend("cpu", backend, 10);
common.registerBackend("wasm", backend, 10);
common.registerBackend("cuda", backend, -1); // only where it is asked for

export * from "onnxruntime-common";
/** All of the named exports, as `import ort from` expects. */
export default common;
