// Operations on label vectors, and the cached list of labels for autocompletion.

import { getJson } from "./api.js";

// Approximates the database's case folding, well enough for autocompletion and deduplication.
export const normalizeLabel = (label) => label.normalize("NFKC").trim().toLowerCase();

// Returns [label, score] pairs by descending score. `vector` may be null.
export const sortByScore = (vector) => Object.entries(vector ?? {}).sort((a, b) => b[1] - a[1]);

// Returns undefined if `vector` lacks the label.
export function getScore(vector, label) {
  const key = normalizeLabel(label);
  return Object.entries(vector ?? {}).find(([other]) => normalizeLabel(other) === key)?.[1];
}

// Returns the [label, score] pairs that a search matches: human labels override the model's tags.
export function getMergedLabels(row) {
  const tags = sortByScore(row.tags).filter(([label]) => getScore(row.labels, label) == null);
  return [...sortByScore(row.labels), ...tags].filter(([, score]) => score > 0);
}

let labelCache;

export function clearLabelCache() {
  labelCache = undefined;
}

// Resolves to { label, normalized, imageCount } entries: the table's labels by descending frequency,
// then the model's other labels by ascending length. If one request fails, the other is still used.
export function loadKnownLabels() {
  labelCache ??= Promise.allSettled([getJson("facets"), getJson("vocabulary")]).then(
    ([facets, vocabulary]) => {
      const modelLabels = (vocabulary.value ?? [])
        .sort((a, b) => a.length - b.length)
        .map((label) => [label]);
      const entries = new Map();
      for (const [label, imageCount] of [...sortByScore(facets.value?.labels), ...modelLabels]) {
        const normalized = normalizeLabel(label);
        if (!entries.has(normalized)) entries.set(normalized, { label, normalized, imageCount });
      }
      return [...entries.values()];
    },
  );
  return labelCache;
}

// Matches `text` at the start of any word. An exact match comes first.
export async function findLabelsByPrefix(text) {
  const prefix = normalizeLabel(text);
  const hasPrefix = ({ normalized }) =>
    normalized.startsWith(prefix) || normalized.includes(` ${prefix}`);
  const isExact = ({ normalized }) => normalized === prefix;
  return (await loadKnownLabels()).filter(hasPrefix).sort((a, b) => isExact(b) - isExact(a));
}

function computeEditDistance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const nextRow = [i + 1];
    for (let j = 0; j < b.length; j++) {
      nextRow.push(Math.min(nextRow[j] + 1, row[j + 1] + 1, row[j] + (a[i] !== b[j])));
    }
    row = nextRow;
  }
  return row.at(-1);
}

// Corrects a misspelled or plural `word` to a label that some image has. Returns undefined if no
// such label is close enough.
export async function findNearestLabel(word) {
  const query = normalizeLabel(word);
  const maxDistance = query.length > 4 ? 2 : 1;
  const candidates = (await loadKnownLabels())
    .filter(
      ({ normalized, imageCount }) =>
        imageCount && Math.abs(normalized.length - query.length) <= maxDistance,
    )
    .map(({ label, normalized }) => [label, computeEditDistance(query, normalized)])
    .filter(([, distance]) => distance <= maxDistance);
  return candidates.sort((a, b) => a[1] - b[1])[0]?.[0];
}
