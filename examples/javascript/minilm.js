// Sentences as unit vectors, with huggingface.co/Xenova/all-MiniLM-L6-v2. It serves Node and the page alike.
import { Tensor } from "omnifer";

const MOST_TOKENS = 256;

/**
 * WordPiece, enough for English: each word becomes the longest pieces that the vocabulary has.
 * @param {Map<string, number>} ids
 * @param {string} text
 */
function tokenize(ids, text) {
  const pieces = [];
  const plain = text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
  for (let word of plain.match(/[\p{L}\p{N}]{1,100}|\S/gu) ?? []) {
    for (let prefix = ""; word; prefix = "##") {
      let length = word.length;
      while (length > 0 && !ids.has(prefix + word.slice(0, length))) length--;
      pieces.push(length > 0 ? prefix + word.slice(0, length) : "[UNK]");
      word = word.slice(length || word.length);
    }
  }
  return ["[CLS]", ...pieces.slice(0, MOST_TOKENS - 2), "[SEP]"].map((piece) => ids.get(piece));
}

/**
 * @param {import("omnifer").Session} session
 * @param {string} vocabulary The text of vocab.txt.
 * @returns {(text: string, signal?: AbortSignal) => Promise<Float32Array>}
 */
export function embedder(session, vocabulary) {
  const ids = new Map(vocabulary.split("\n").map((piece, id) => [piece, id]));
  return async (text, signal) => {
    const tokens = tokenize(ids, text);
    const row = (values) => new Tensor(values, [1, tokens.length], "int64");
    const inputs = {
      input_ids: row(tokens),
      attention_mask: row(tokens.map(() => 1)),
      token_type_ids: row(tokens.map(() => 0)),
    };
    const { data, shape } = (await session.run(inputs, { signal })).last_hidden_state;
    const sum = new Float32Array(shape[2]);
    for (const [index, value] of data.entries()) sum[index % sum.length] += value;
    const length = Math.hypot(...sum);
    return sum.map((value) => value / length);
  };
}

/**
 * The best match first.
 * @param {Float32Array} query
 * @param {{text: string, vector: Float32Array}[]} entries
 */
export function rank(query, entries) {
  const score = (vector) => vector.reduce((sum, value, index) => sum + value * query[index], 0);
  return entries.map(({ text, vector }) => ({ text, score: score(vector) })).sort((a, b) => b.score - a.score);
}

export const SENTENCES = [
  "The cat sleeps on the warm windowsill.",
  "Interest rates rose for the third month in a row.",
  "Simmer the tomatoes with garlic and basil for twenty minutes.",
  "A graphics card multiplies large matrices very quickly.",
  "The night train to Vienna leaves from platform nine.",
  "Heavy rain and strong winds are expected on the coast tomorrow.",
  "She scored the winning goal in the last minute of the final.",
  "Stretch your back and rest if the pain does not ease.",
  "The orchestra rehearsed the symphony until midnight.",
  "Water the seedlings every morning and keep them out of the frost.",
  "The telescope found a planet that circles a distant star.",
  "Reset your password with the link that we have sent you.",
];
