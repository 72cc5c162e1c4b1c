// What holds of tensors and sessions in Node and in a page alike.
import { Session, Tensor } from "omnifer";
import { equal, fails, ok, pause } from "./expect.js";

const floats = (...values) => new Tensor(Float32Array.from(values));
const count = (number) => ({ count: new Tensor([BigInt(number)], []) });
const ENDLESS = count(2 ** 62);
const INVALID = "INVALID_ARGUMENT";

export function sessions({ place, bytes }) {
  const using = (model, body, options) => async () => {
    const session = await Session.open(place(model), { device: "cpu", ...options });
    await body(session).finally(() => session.close());
  };
  const amended = async (model, options) => {
    const session = await Session.open(model, options);
    return (await session.run({ x: floats(1, 10) }).finally(() => session.close())).y.data;
  };

  return {
    async "a tensor takes its type from its array"() {
      const types = [[1], [1n], [true], ["a"], new Int16Array(1), new Uint8ClampedArray(1)].map(
        (data) => new Tensor(data).dtype,
      );
      equal(types, ["float32", "int64", "bool", "string", "int16", "uint8"]);
      equal(new Tensor([1, -2], [2, 1], "int64"), { data: BigInt64Array.of(1n, -2n), shape: [2, 1], dtype: "int64" });
      equal(new Tensor(new Float32Array(4), undefined, "complex64").shape, [2]);
      const shared = new Float32Array(3);
      ok(new Tensor(shared).data === shared, "a typed array was copied");
    },

    async "a tensor refuses what would change a number or read past its end"() {
      await fails(INVALID, "needs data of length 6, not 5", () => new Tensor(new Float32Array(5), [2, 3]));
      await fails(INVALID, "needs data of length 2, not 1", () => new Tensor(new Uint8Array(1), [3], "int4"));
      await fails(INVALID, "must be a Float32Array", () => new Tensor(new Int32Array(1), [1], "float32"));
      await fails(INVALID, "a size must be", () => new Tensor(new Float32Array(1), [-1, -1]));
      await fails(INVALID, 'no element type "float"', () => new Tensor([1], [1], "float"));
      await fails(INVALID, "Uint16Array", () => new Tensor([1.5], [1], "float16"));
      await fails(INVALID, "cannot hold 1", () => new Tensor(["a", 1]));
      for (const [item, dtype] of [
        [256, "uint8"],
        [0.5, "int32"],
        [2 ** 53, "int64"],
        [-1n, "uint64"],
        [2, "bool"],
        ["1", "float32"],
      ]) {
        await fails(INVALID, `which ${dtype} cannot hold`, () => new Tensor([item], [1], dtype));
      }
    },

    async "a wrong option is named"() {
      const open = (options) => Session.open(place("relu.onnx"), options);
      await fails(INVALID, 'no option "thread"', open({ thread: 2 }));
      await fails(INVALID, "threads must be a whole number", open({ threads: 1.5 }));
      await fails(INVALID, "optimize must be true or false", open({ optimize: "no" }));
      await fails(INVALID, "precision must be a string", open({ precision: "fp16\0" }));
      await fails(INVALID, "a model must be a path, a URL or bytes", Session.open(7));
    },

    "a wrong input is named": using("relu.onnx", async (session) => {
      await fails(
        INVALID,
        'input "x": expected a Tensor, not an instance of Float32Array',
        session.run({ x: new Float32Array(1) }),
      );
      await fails(INVALID, "the inputs must be an object", session.run([floats(1)]));
      await fails(INVALID, "timeout must be", session.run({ x: floats(1) }, { timeout: -1 }));
      const x = floats(1, 2);
      structuredClone(x.data.buffer, { transfer: [x.data.buffer] });
      await fails(INVALID, 'input "x": float32[2] needs data of length 2, not 0', session.run({ x }));
    }),

    "an input may be part of a buffer, or have come in a message": using("relu.onnx", async (session) => {
      const x = new Tensor(Float32Array.of(9, -1, 2, 9).subarray(1, 3));
      for (const each of [x, structuredClone(x)]) equal((await session.run({ x: each })).y.data, Float32Array.of(0, 2));
    }),

    "outputs are the caller's own, and outlive the session": using("special_floats.onnx", async (session) => {
      const x = new Tensor(new Float32Array(100_000).fill(1));
      const first = (await session.run({ x })).y;
      x.data.fill(2);
      const second = (await session.run({ x })).y;
      await session.close();
      equal([first.data.at(-1), second.data.at(-1)], [1, 2]);
    }),

    "many runs at once each get their own answer": using("relu.onnx", async (session) => {
      const numbers = Array.from({ length: 200 }, (_, index) => index);
      equal(await Promise.all(numbers.map(async (n) => (await session.run({ x: floats(n) })).y.data[0])), numbers);
      equal((await session.statistics()).runs, 200);
    }),

    "a signal stops a run, which has left the event loop free": using("counter.onnx", async (session) => {
      for (let i = 0; i < 100; i++) await session.run(count(1));
      const controller = new AbortController();
      setTimeout(() => controller.abort(new RangeError("enough")), 30);
      await fails("RangeError", "enough", session.run(ENDLESS, { signal: controller.signal }));
      await fails("RangeError", "enough", session.run(count(1), { signal: controller.signal }));
      await fails("TimeoutError", "", session.run(ENDLESS, { signal: AbortSignal.timeout(10) }));
      equal((await session.run(count(3))).total.data[0], 3);
    }),

    "a signal that does not come stops nothing": using("counter.onnx", async (session) => {
      await fails("TIMED_OUT", "timeout", session.run(ENDLESS, { signal: new AbortController().signal, timeout: 200 }));
    }),

    "a signal ends the wait for a turn": using(
      "counter.onnx",
      async (session) => {
        const controller = new AbortController();
        const first = session.run(ENDLESS, { signal: controller.signal });
        await fails("TimeoutError", "", session.run(count(1), { signal: AbortSignal.timeout(10) }));
        const third = session.run(count(2));
        controller.abort();
        await fails("AbortError", "", first);
        equal((await third).total.data[0], 2);
      },
      { maxConcurrentRuns: 1 },
    ),

    "closing waits for the runs under way": using("counter.onnx", async (session) => {
      const order = [];
      const running = fails("TIMED_OUT", "timeout", session.run(ENDLESS, { timeout: 100 }));
      const waiting = Array.from({ length: 8 }, () =>
        session.run(count(4)).then(({ total }) => order.push(total.data[0])),
      );
      const closing = session.close();
      await fails(INVALID, "the session is closed", session.run(count(1)));
      await Promise.all([running, ...waiting, closing, session.close()]);
      equal(order, Array(8).fill(4));
    }),

    "a loop of brief runs lets timers fire": using("relu.onnx", async (session) => {
      for (let i = 0; i < 1000; i++) await session.run({ x: floats(1) });
      let fired = false;
      pause(1).then(() => {
        fired = true;
      });
      while (!fired) equal((await session.run({ x: floats(1) })).y.data[0], 1);
    }),

    async "a model and its external data come from anywhere"() {
      const [model, weights] = [await bytes("amended.onnx"), await bytes("weights/w.bin")];
      const expected = Float32Array.of(2, 30);
      for (const source of [place("amended.onnx"), model, new Uint8Array(model).buffer, new Blob([model])]) {
        equal(await amended(source, { externalFolder: place("weights") }), expected);
        for (const file of [weights, place("weights/w.bin")]) {
          equal(await amended(source, { externalData: { "w.bin": file } }), expected);
        }
      }
      await fails("INVALID_MODEL", "w.bin", Session.open(model));
      await fails("NOT_FOUND", "w.bin", Session.open(place("amended.onnx")));
    },

    async "weights and sizes are changed as it opens"() {
      const options = { externalFolder: place("weights"), weights: { b: floats(5, 6) }, sizes: { n: 2 } };
      equal(await amended(place("amended.onnx"), options), Float32Array.of(7, 36));
      const session = await Session.open(place("amended.onnx"), options);
      equal(session.inputs, [{ name: "x", type: "tensor(float)", dtype: "float32", shape: [2], required: true }]);
      await session.close();
    },

    "it reports on itself": using(
      "counter.onnx",
      async (session) => {
        await session.run(count(2));
        ok(
          (await session.placement()).some(({ node }) => node.includes("Loop")),
          "the Loop is not placed",
        );
        ok((await session.profile()).traceEvents.length > 0, "nothing was timed");
        await session.trim();
        const { runs, peakMemoryBytes } = await session.statistics();
        ok(runs === 1 && peakMemoryBytes > 0, "the statistics are wrong");
      },
      { profile: true },
    ),
  };
}
