// Assertions that work in Node and in a page.

function show(value) {
  return JSON.stringify(value, (_, item) => {
    if (typeof item === "bigint") return `${item}n`;
    if (typeof item === "number" && !Number.isFinite(item)) return String(item);
    if (ArrayBuffer.isView(item) || item instanceof Map) return [item.constructor.name, ...item];
    return item;
  });
}

export function equal(actual, expected) {
  if (show(actual) !== show(expected))
    throw new Error(`expected ${show(expected)}, got ${show(actual)}`.slice(0, 2000));
}

export function ok(condition, message) {
  if (!condition) throw new Error(message);
}

/** `code` is an OmniferError's, or the name of another error. */
export async function fails(code, words, work) {
  try {
    await (typeof work === "function" ? work() : work);
  } catch (error) {
    const found = error.name === "OmniferError" ? error.code : error.name;
    return ok(
      found === code && error.message.includes(words),
      `expected ${code} with "${words}", got ${found}: ${error}`,
    );
  }
  throw new Error(`expected ${code} with "${words}", but nothing failed`);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
