// The Teach view: a queue of images to label, from active learning and label error detection.

import { buildImageUrl, FULL_SIDE, getJson, postRequest } from "./api.js";
import { bindShortcuts, el, setChildren } from "./dom.js";
import { createLabelEditor, waitForSaves } from "./label-editor.js";
import { clearLabelCache } from "./labels.js";
import { reloadView } from "./navigation.js";
import { createTaggingPrompt } from "./tagging.js";
import { createTrainingPanel } from "./training-panel.js";
import {
  createActionButton,
  createEmptyState,
  createRowImage,
  createSpinner,
  getDisplayName,
  runWithErrorDisplay,
} from "./widgets.js";

// How many of the most confirmed labels the editor lists for every image.
const MAX_FREQUENT_LABELS = 5;

const SHORTCUTS = [
  ["Y", "confirm"],
  ["N", "reject"],
  ["U", "undo"],
  ["A", "add"],
  ["↑ ↓", "label"],
  ["← →", "picture"],
];

// Returns an empty state that explains a missing prerequisite, or undefined if all are met.
function createSetupPrompt(tableInfo) {
  if (!tableInfo.has_tags) return createTaggingPrompt(tableInfo);
  const columnName = el("code", "labels");
  if (tableInfo.labels_type && !tableInfo.has_labels) {
    return createEmptyState(
      "The column for people’s labels is taken",
      el(
        "p",
        "Teaching needs ",
        columnName,
        ` to be a labelvec that no model writes. It is of type ${tableInfo.labels_type}.`,
      ),
      el(
        "p",
        "Rename it, or convert an array with ",
        el(
          "code",
          `ALTER TABLE ${tableInfo.table} ALTER labels TYPE labelvec USING labels::labelvec`,
        ),
      ),
    );
  }
  if (!tableInfo.may_teach) {
    return createEmptyState(
      `The role ${tableInfo.role} cannot teach here`,
      tableInfo.has_labels
        ? el("p", "It would need the right to update the column ", columnName, ".")
        : el("p", "The table’s owner must first add the column ", columnName, " from this page."),
    );
  }
  if (tableInfo.has_labels) return undefined;
  return createEmptyState(
    "Teach the model your own labels",
    el("p", "Confirm, reject and add labels, and then train a model on them."),
    el(
      "p",
      "This adds a column ",
      columnName,
      ` and an index to ${tableInfo.table}. The model never writes there, and Search prefers it.`,
    ),
    createActionButton(".primary", "Start teaching", () =>
      postRequest("add-labels-column").then(reloadView),
    ),
  );
}

function describeQueueReason({ doubts: labelErrors, isRequested }) {
  if (isRequested) return "The picture that you chose";
  if (!labelErrors) return "The model would learn much from this one";
  return labelErrors.map(({ label, problem }) => `“${label}” may be ${problem}`).join(", ");
}

export async function renderTeachView(view, { tableInfo, parameters, signal }) {
  const setupPrompt = createSetupPrompt(tableInfo);
  if (setupPrompt) return setChildren(view, setupPrompt);
  const [errorContainer, content] = [el("div"), el("div")];
  const trainingPanel = await createTrainingPanel(tableInfo, signal);
  const queue = [];
  let currentIndex = 0;
  let rowController = new AbortController();

  function onSaved() {
    clearLabelCache();
    trainingPanel.scheduleRefresh();
  }

  const excludeQueued = (rows) => rows.filter((row) => !queue.some(({ key }) => key === row.key));

  // Interleaves the suspects with the remaining suggestions.
  async function enqueueSuspects() {
    if (trainingPanel.getTrainableLabels().length === 0) return;
    excludeQueued(await getJson("suspects", {}, signal)).forEach((row, index) => {
      queue.splice(currentIndex + 1 + 2 * index, 0, row);
    });
  }

  // Finding suspects takes as long as a training, so this waits for them only if there is no other
  // row to show.
  async function extendQueue(rowSignal) {
    setChildren(content, createSpinner("Choosing the pictures that help most…"));
    await waitForSaves();
    const suggestions = await getJson("suggestions", {}, rowSignal);
    queue.push(...excludeQueued(suggestions));
    const pendingSuspects = runWithErrorDisplay(errorContainer, enqueueSuspects);
    if (!queue[currentIndex]) await pendingSuspects;
    rowSignal.throwIfAborted();
  }

  function createRowEditor(row, rowSignal) {
    const editorOptions = {
      leadingLabels: row.doubts?.map(({ label }) => label) ?? [],
      trailingLabels: trainingPanel.getTrainableLabels().slice(0, MAX_FREQUENT_LABELS),
      onSaved,
      errorContainer,
      signal: rowSignal,
    };
    const createStepButton = (selector, text, step) => {
      const disabled = currentIndex + step < 0;
      return el(selector, { type: "button", disabled, onclick: () => moveInQueue(step) }, text);
    };
    const createShortcutHint = ([keys, meaning]) => el("span", el("kbd", keys), meaning);
    return el(
      "div.split-layout",
      el("div.image-pane", createRowImage(row, FULL_SIDE)),
      el(
        "div.sidebar",
        el(
          "div",
          el("h2", getDisplayName(row)),
          el("p.note", { role: "status" }, describeQueueReason(row)),
        ),
        createLabelEditor(row, editorOptions),
        el(
          "div.buttons.queue-navigation",
          createStepButton("button", "Back", -1),
          createStepButton("button.primary", "Next picture", 1),
        ),
        el("p.shortcuts", SHORTCUTS.map(createShortcutHint)),
      ),
    );
  }

  function moveInQueue(step) {
    currentIndex = Math.max(0, Math.min(currentIndex + step, queue.length));
    rowController.abort();
    rowController = new AbortController();
    const rowSignal = AbortSignal.any([signal, rowController.signal]);
    runWithErrorDisplay(content, async () => {
      if (!queue[currentIndex]) await extendQueue(rowSignal);
      if (!queue[currentIndex]) {
        const hint = el("p", "Retrain for new suggestions, or open any picture from Search.");
        return setChildren(content, createEmptyState("There is nothing more to suggest", hint));
      }
      setChildren(content, createRowEditor(queue[currentIndex], rowSignal));
      const nextRow = queue[currentIndex + 1];
      if (nextRow) el("img", { src: buildImageUrl(nextRow, FULL_SIDE) }); // Prefetches it.
    });
  }

  const key = parameters.get("key");
  if (key != null) queue.push({ ...(await getJson("row", { key }, signal)), isRequested: true });
  setChildren(view, errorContainer, content, trainingPanel.element);
  bindShortcuts({ arrowright: () => moveInQueue(1), arrowleft: () => moveInQueue(-1) }, signal);
  moveInQueue(0);
}
