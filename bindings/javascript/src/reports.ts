// The engine's reports, with JavaScript's spelling of names.

/** Only for a report whose keys are all the engine's own. */
export function parseReport<T>(json: string): T {
  const camelCase = (key: string) => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return JSON.parse(json, (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).map(([key, item]) => [camelCase(key), item]))
      : value,
  );
}
