// Models by URL, from server.js.
import { Session } from "omnifer";
import { equal, fails, ok } from "./expect.js";

const FOREIGN = "größe_模型_🦀";

export function downloads({ origin, bytes }) {
  async function progressOf(path) {
    const seen = [];
    await (await Session.open(`${origin}/cases/${path}`, { onProgress: (progress) => seen.push(progress) })).close();
    ok(seen.length >= 3, "a slow download was reported only at its ends");
    return seen;
  }

  return {
    async "a download reports its progress"() {
      const size = (await bytes("digits.onnx")).length;
      const seen = await progressOf("digits.onnx?slow");
      ok(
        seen.every(({ total, loaded }, i) => total === size && loaded >= (seen[i - 1]?.loaded ?? 0)),
        "it went back",
      );
      equal([seen[0].loaded, seen.at(-1)], [0, { url: `${origin}/cases/digits.onnx?slow`, loaded: size, total: size }]);
    },

    async "a compressed download has no total until its end"() {
      const seen = await progressOf("digits.onnx?slow&gzip");
      equal([seen[0].total, seen.at(-1).total], [undefined, (await bytes("digits.onnx")).length]);
    },

    async "external data is fetched from beside the model"() {
      const seen = await progressOf(`${FOREIGN}/external.onnx?slow`);
      equal(decodeURI(seen.at(-1).url), `${origin}/cases/${FOREIGN}/${FOREIGN}`);
    },

    async "a download that fails says why"() {
      await fails(
        "NOT_FOUND",
        '/cases/none.onnx": the server answered with 404',
        Session.open(`${origin}/cases/none.onnx`),
      );
      await fails("NOT_FOUND", "cannot download", Session.open(`${origin}/cases/digits.onnx?cut`));
      await fails("INVALID_MODEL", `${origin}/cases/text.onnx`, Session.open(`${origin}/cases/text.onnx`));
    },

    async "a signal stops a download"() {
      const controller = new AbortController();
      const options = { signal: controller.signal, onProgress: () => controller.abort() };
      await fails("AbortError", "", Session.open(`${origin}/cases/digits.onnx?slow`, options));
    },
  };
}
