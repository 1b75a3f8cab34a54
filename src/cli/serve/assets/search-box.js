// The query input of the Search view, which autocompletes the last words of a query.

import { createCombobox } from "./combobox.js";
import { findLabelsByPrefix, loadKnownLabels, normalizeLabel } from "./labels.js";

const QUOTE_PATTERN = /["“”„«»]/u;

// Returns `label` in query syntax, or undefined if it contains a quote, which has no escape.
export function quoteLabel(label) {
  if (QUOTE_PATTERN.test(label)) return undefined;
  return /^(?!(or|and)$)[\p{L}\p{N}]+$/iu.test(label) ? label : `"${label}"`;
}

// Tries the longest suffix first, so that "palm t" becomes "palm tree" rather than "palm table".
// Each completion has `textBefore`, the part of `text` that it does not replace.
async function findCompletions(text) {
  const segments = text.split(QUOTE_PATTERN);
  const lastSegment = segments.at(-1);
  const isInQuotes = segments.length % 2 === 0;
  if (!isInQuotes && lastSegment.endsWith(" ")) return [];
  const offsets = isInQuotes
    ? [0]
    : [...lastSegment.matchAll(/[^\s-]\S*/g)].map((word) => word.index);
  for (const offset of offsets.slice(-3)) {
    const textBefore = text.slice(0, text.length - lastSegment.length + offset - isInQuotes);
    const matches = await findLabelsByPrefix(lastSegment.slice(offset));
    if (matches.length === 0) continue;
    const tableMatches = matches.filter(({ imageCount }) => imageCount);
    const completions = tableMatches.length > 0 ? tableMatches : matches;
    return completions.map((entry) => ({ ...entry, textBefore }));
  }
  return [];
}

// `onSearch(text, label)` receives the query, and any label that the query syntax cannot express.
export function createSearchBox(value, onSearch) {
  const { form, input } = createCombobox({
    name: "Search",
    placeholder: "Search by label",
    value,
    findOptions: findCompletions,
    onSelect({ label, textBefore }) {
      const term = quoteLabel(label);
      if (term) onSearch(textBefore + term);
      else onSearch(textBefore.replace(/[\s-]+$/, ""), label);
    },
    async onSubmit(text) {
      const isPhrase = /^[^"]+ [^"]+$/.test(text);
      const normalized = normalizeLabel(text);
      const isLabel =
        isPhrase && (await loadKnownLabels()).some((entry) => entry.normalized === normalized);
      onSearch(isLabel ? `"${text}"` : text);
    },
  });
  form.role = "search";
  return { form, input };
}
