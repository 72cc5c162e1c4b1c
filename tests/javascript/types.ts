// A user's program, which must pass the type checker against the installed package.
import { Generator, OmniferError, Session, Tensor } from "omnifer";
import ort, { type InferenceSession } from "omnifer/ort";

await using session = await Session.open(new URL("file:///digits.onnx"), {
  device: "cuda:1",
  onProgress: (p) => p.loaded,
});
const { probabilities } = await session.run({ pixels: new Tensor(new Float32Array(64), [1, 64]) });
export const size: number = probabilities.data.length + probabilities.shape[0];
const { rows } = await session.run<{ rows: Map<string, number>[] }>({}, { signal: AbortSignal.timeout(5) });
export const score: number | undefined = rows[0].get("a");
// @ts-expect-error: there is no such precision.
await Session.open("digits.onnx", { precision: "fp4" });
// @ts-expect-error: an input is a tensor.
await session.run({ pixels: new Float32Array(64) });

const generator = await Generator.open("smollm2");
for await (const piece of generator.chat([{ role: "user", content: "Hello" }], { maxTokens: 9 })) piece.text.trim();
export const isLate = (error: unknown): boolean => error instanceof OmniferError && error.code === "TIMED_OUT";

const theirs: InferenceSession = await ort.InferenceSession.create("digits.onnx");
export const dims: readonly number[] = (await theirs.run({ x: new ort.Tensor("float32", [1], [1]) })).y.dims;
