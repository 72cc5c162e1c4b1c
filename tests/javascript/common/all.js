// The tests that run both in Node and in a page, by name.
import { cases } from "./cases.js";
import { downloads } from "./downloads.js";
import { programs } from "./ort.js";
import { sessions } from "./sessions.js";

/** `files` has the `origin` of server.js, and gives the `place` and the `bytes` of a file among the cases. */
export async function all(files, rounded) {
  return { ...(await cases(files, rounded)), ...sessions(files), ...downloads(files), ...programs(files) };
}
