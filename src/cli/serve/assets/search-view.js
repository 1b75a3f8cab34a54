// The Search view: a page of results for a label query, or for a reference image.

import { buildUrl, getJson, pollWhile, THUMBNAIL_SIDE } from "./api.js";
import { bindShortcuts, el, setChildren } from "./dom.js";
import { formatCount, formatNumber, formatPercent } from "./format.js";
import {
  clearLabelCache,
  findNearestLabel,
  getMergedLabels,
  normalizeLabel,
  sortByScore,
} from "./labels.js";
import { navigateTo } from "./navigation.js";
import { createSearchBox, quoteLabel } from "./search-box.js";
import { createQueueMeter, createTaggingPrompt } from "./tagging.js";
import { openViewer } from "./viewer.js";
import {
  createEmptyState,
  createRowImage,
  createSpinner,
  getDisplayName,
  runWithErrorDisplay,
} from "./widgets.js";

const MAX_FACETS = 16;
const PRIORITY_TILE_COUNT = 20;
const PRIORITY_TIMEOUT_MS = 400;

const SYNTAX_EXAMPLES = [
  ["dog ball", "both"],
  ["cat or dog", "either"],
  ["dog -person", "without"],
];

// `q` is the search text, `with` the selected facets, and `like` the key of a reference image.
function parseQuery(parameters) {
  return {
    q: parameters.get("q") || undefined,
    with: parameters.getAll("with"),
    like: parameters.get("like") ?? undefined,
  };
}

const toApiParameters = (query) => ({ ...query, with: JSON.stringify(query.with) });

function createTile(row, index, onclick) {
  const loadingHint = index < PRIORITY_TILE_COUNT ? { fetchpriority: "high" } : { loading: "lazy" };
  const labels = getMergedLabels(row).map(([label]) => label);
  return el(
    "li",
    el(
      "button.tile",
      { type: "button", title: getDisplayName(row), onclick },
      el("span.thumbnail", createRowImage(row, THUMBNAIL_SIDE, loadingHint)),
      el(
        "span.caption",
        el("span", labels.slice(0, 3).join(", ") || (row.tags ? "no labels" : "not tagged")),
        row.score != null && el("small", formatPercent(row.score)),
      ),
    ),
  );
}

// Moves the focus between tiles with the arrow keys.
function handleGridKey(event) {
  const tiles = [...event.currentTarget.querySelectorAll(".tile")];
  const columnCount = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount };
  const nextTile = !event.altKey && tiles[tiles.indexOf(event.target) + steps[event.key]];
  if (!nextTile) return;
  event.preventDefault();
  nextTile.focus();
}

function createPagination(query, page, hasNextPage) {
  const createLink = (targetPage, text) => {
    const href = buildUrl("search", { ...query, page: targetPage > 1 ? targetPage : undefined });
    return el("a.button", { href }, text);
  };
  return (
    (page > 1 || hasNextPage) &&
    el(
      "div.pagination",
      page > 1 && createLink(page - 1, "Previous"),
      el("span", `Page ${formatNumber(page)}`),
      hasNextPage && createLink(page + 1, "Next"),
    )
  );
}

function createNoResultsState(query, page, tableInfo) {
  if (page > 1) return createEmptyState("There are no more pictures");
  if (query.like != null) return createEmptyState("No other picture shares a label with this one");
  if (query.q || query.with.length > 0) {
    return createEmptyState(
      "No picture matches",
      el("p", "Try fewer words, put ", el("code", "or"), " between them, or start afresh."),
      el("a.button", { href: "search" }, "Show all pictures"),
    );
  }
  return createEmptyState(
    "There are no pictures here yet",
    el("p", "Add some with ", el("code", `pg_annotate import DIR --table ${tableInfo.table}`)),
  );
}

async function renderResults(container, query, { tableInfo, parameters, signal }) {
  const page = Math.max(1, Number.parseInt(parameters.get("page"), 10) || 1);
  const response = await getJson("search", { ...toApiParameters(query), page }, signal);
  const rows = response.rows.slice(0, response.per_page);
  const hasNextPage = response.rows.length > rows.length;
  if (rows.length === 0) {
    setChildren(
      container,
      createNoResultsState(query, page, tableInfo),
      createPagination(query, page),
    );
    return;
  }
  const tiles = rows.map((row, index) =>
    createTile(row, index, () => openViewer(rows, index, tableInfo)),
  );
  const grid = el(
    "ul.grid",
    { "aria-label": "Pictures", onkeydown: handleGridKey },
    tiles.slice(0, PRIORITY_TILE_COUNT),
  );
  setChildren(container, grid);

  // The tiles in the viewport load before the other tiles and the facets.
  await Promise.race([
    Promise.allSettled([...grid.querySelectorAll("img")].map((image) => image.decode())),
    new Promise((resolve) => setTimeout(resolve, PRIORITY_TIMEOUT_MS)),
  ]);
  grid.append(...tiles.slice(PRIORITY_TILE_COUNT));
  container.append(createPagination(query, page, hasNextPage) || "");
}

async function renderFacets(container, query, signal) {
  const response = await getJson("facets", toApiParameters(query), signal);
  const { pictures: imageCount, is_cut: isTruncated, labels } = response;
  const createChip = (selector, facets, label, suffix) => {
    const href = buildUrl("search", { ...query, with: facets });
    return el(selector, { href }, label, el("small", suffix));
  };
  const removeFacet = (label) => query.with.filter((other) => other !== label);
  const queryLabels = new Set(
    [query.q?.replaceAll('"', "") ?? "", ...query.with].map(normalizeLabel),
  );
  const availableFacets = sortByScore(labels)
    .filter(([label]) => !queryLabels.has(normalizeLabel(label)))
    .slice(0, MAX_FACETS);
  setChildren(
    container,
    el(
      "span.result-summary",
      { role: "status" },
      isTruncated && "Over ",
      formatCount(imageCount, "picture"),
    ),
    query.with.map((label) => createChip("a.chip.active", removeFacet(label), label, "✕")),
    availableFacets.map(([label, count]) =>
      createChip("a.chip", [...query.with, label], label, formatNumber(count)),
    ),
  );
}

async function renderReferenceImage(container, key, signal) {
  const row = await getJson("row", { key }, signal);
  setChildren(
    container,
    el("span.result-summary", "Labelled most like"),
    el(
      "a.chip.active",
      { href: "search" },
      createRowImage(row, THUMBNAIL_SIDE, { alt: "" }),
      getDisplayName(row),
      el("small", "✕"),
    ),
  );
}

async function renderUnknownWords(container, query, signal) {
  const words = await getJson("unknown-words", { q: query.q }, signal);
  const createNotice = async (word) => {
    const nearestLabel = await findNearestLabel(word);
    const correction = nearestLabel && quoteLabel(nearestLabel);
    const href = buildUrl("search", { ...query, q: query.q.replace(word, () => correction) });
    return el(
      "p.notice",
      `The model does not know “${word}”. `,
      correction
        ? ["Did you mean ", el("a", { href }, correction), "?"]
        : ["You can ", el("a", { href: "teach" }, "teach it"), "."],
    );
  };
  setChildren(container, await Promise.all(words.slice(0, 3).map(createNotice)));
}

// Polls until the table's watch is idle.
function pollTaggingProgress(container, signal) {
  let wasBusy = false;
  return pollWhile(1000, signal, async () => {
    const watch = await getJson("queue", {}, signal);
    const isBusy = watch != null && watch.phase !== "idle";
    const reloadLink = el("a", { href: location.href }, "Show the latest tags");
    if (isBusy) {
      setChildren(container, el("div.notice.info", createQueueMeter(watch), reloadLink));
    } else if (wasBusy) {
      setChildren(container, el("p.notice.info", "Tagging has finished. ", reloadLink));
    }
    if (wasBusy) clearLabelCache();
    wasBusy = isBusy;
    return isBusy;
  });
}

export async function renderSearchView(view, context) {
  const { tableInfo, parameters, signal } = context;
  if (!tableInfo.has_tags) return setChildren(view, createTaggingPrompt(tableInfo));
  const query = parseQuery(parameters);
  const { form, input } = createSearchBox(query.q, (text, label) =>
    navigateTo(buildUrl("search", { q: text || undefined, with: query.with.concat(label ?? []) })),
  );
  const hint = el(
    "p.hint",
    SYNTAX_EXAMPLES.map(([example, meaning]) => el("span", el("code", example), ` ${meaning}`)),
  );
  const [facets, unknownWords, taggingStatus] = [el("div.facets"), el("div"), el("div")];
  const results = el("div", createSpinner("Searching…"));
  setChildren(view, el("div.query", form, hint), taggingStatus, unknownWords, facets, results);

  // On a touch screen, the virtual keyboard would cover the results.
  if (matchMedia("(hover: hover)").matches) input.focus();
  input.selectionStart = input.value.length;
  bindShortcuts({ "/": () => input.select() }, signal);

  await runWithErrorDisplay(results, () => renderResults(results, query, context));
  runWithErrorDisplay(facets, () =>
    query.like == null
      ? renderFacets(facets, query, signal)
      : renderReferenceImage(facets, query.like, signal),
  );
  if (query.q) {
    runWithErrorDisplay(unknownWords, () => renderUnknownWords(unknownWords, query, signal));
  }
  if (tableInfo.is_watched) {
    runWithErrorDisplay(taggingStatus, () => pollTaggingProgress(taggingStatus, signal));
  } else {
    setChildren(
      taggingStatus,
      el("p.notice", "New pictures are not tagged. ", el("a", { href: "models" }, "Start tagging")),
    );
  }
}
