// Reads a handwritten digit: node classify.js digits.onnx seven.txt
import { readFile } from "node:fs/promises";
import { Session, Tensor } from "omnifer";

const [model, picture] = process.argv.slice(2);
const pixels = Float32Array.from((await readFile(picture, "utf8")).trim().split(/\s+/), Number);

const session = await Session.open(model);
const { probabilities } = await session.run({ pixels: new Tensor(pixels, [1, 64]) });
const best = Math.max(...probabilities.data);
console.log(`digit ${probabilities.data.indexOf(best)}, with probability ${best.toFixed(3)} on ${session.device}`);
