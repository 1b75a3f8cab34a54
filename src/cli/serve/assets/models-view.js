// The Models view: the versions that the role may use, their metrics, and the table's queue.

import { getJson, postRequest } from "./api.js";
import { el, setChildren } from "./dom.js";
import {
  formatCount,
  formatModelName,
  formatPercent,
  formatTimestamp,
  joinParts,
} from "./format.js";
import { reloadView } from "./navigation.js";
import { createLabelPlots } from "./plots.js";
import { createTaggingPrompt, pollQueue } from "./tagging.js";
import {
  confirmAction,
  createActionButton,
  createSpinner,
  runWithErrorDisplay,
} from "./widgets.js";

const isBuiltIn = ({ model }) => model === "imagenet";

const getFullName = (entry) => (isBuiltIn(entry) ? entry.model : `${entry.model}@${entry.version}`);

const formatHeading = (entry) =>
  isBuiltIn(entry) ? "Built in" : `${entry.model}, version ${entry.version}`;

async function switchModel(entry, tableInfo) {
  const isConfirmed = await confirmAction(
    `Go to ${formatModelName(getFullName(entry))}?`,
    "Tag again",
    `All pictures in ${tableInfo.table} will be tagged again. What people judged stays.`,
    !entry.is_current && `It becomes the current version of “${entry.model}” for all its users.`,
  );
  if (!isConfirmed) return;
  await postRequest("use-model", { model: entry.model, version: entry.version });
  reloadView();
}

async function loadMetrics(entry, signal) {
  const createNote = (text) => el("p.note", text);
  if (isBuiltIn(entry)) {
    return createNote("It was not trained on your pictures, so it has no figures for them.");
  }
  const heldOut = await getJson("held-out", { model: entry.model, version: entry.version }, signal);
  if (!heldOut) {
    return createNote("No pictures were held out when it was made, so it has no figures.");
  }
  if (!heldOut.per_label) return createNote("It was stored without figures for single labels.");
  return createLabelPlots(heldOut, entry.labels);
}

function createVersionButton(entry, tableInfo, onclick) {
  const summary = isBuiltIn(entry)
    ? "Everyday things, with no training"
    : joinParts(
        formatCount(entry.labels, "label"),
        formatCount(entry.images ?? 0, "picture"),
        entry.f1 != null && `F1 ${formatPercent(entry.f1)}`,
      );
  return el(
    "button.version",
    { type: "button", onclick },
    el("strong", formatHeading(entry)),
    tableInfo.is_watched && getFullName(entry) === tableInfo.model && el("span.badge", "in use"),
    el("small", summary),
  );
}

export async function renderModelsView(view, { tableInfo, signal }) {
  setChildren(view, createSpinner("Reading the models…"));
  const entries = await getJson("models", {}, signal);
  const [queuePanel, detailsPanel] = [el("div"), el("section.card")];

  function selectVersion(entry) {
    buttons.forEach((button, i) => {
      button.ariaPressed = entries[i] === entry;
    });
    const metrics = el("div", createSpinner("Reading its figures…"));
    const isRollback = tableInfo.model.startsWith(`${entry.model}@`) && !entry.is_current;
    const canSwitch =
      tableInfo.is_owner && tableInfo.is_watched && getFullName(entry) !== tableInfo.model;
    const summary = joinParts(
      entry.method,
      entry.backbone,
      entry.created && formatTimestamp(entry.created),
    );
    setChildren(
      detailsPanel,
      el(
        "div.toolbar",
        el("div", el("h2", formatHeading(entry)), el("p.note", summary)),
        canSwitch &&
          createActionButton("", isRollback ? "Roll back to this" : "Use this", () =>
            switchModel(entry, tableInfo),
          ),
      ),
      metrics,
    );
    runWithErrorDisplay(metrics, async () =>
      setChildren(metrics, await loadMetrics(entry, signal)),
    );
  }

  const buttons = entries.map((entry) =>
    createVersionButton(entry, tableInfo, () => selectVersion(entry)),
  );
  setChildren(
    view,
    el("div.versions", { role: "group", "aria-label": "Versions" }, buttons),
    el(
      "div.cards",
      detailsPanel,
      el(
        "section.card",
        tableInfo.is_watched ? [el("h2", "Tagging"), queuePanel] : createTaggingPrompt(tableInfo),
      ),
    ),
  );
  selectVersion(entries.find((entry) => getFullName(entry) === tableInfo.model) ?? entries[0]);
  if (tableInfo.is_watched) runWithErrorDisplay(queuePanel, () => pollQueue(queuePanel, signal));
}
