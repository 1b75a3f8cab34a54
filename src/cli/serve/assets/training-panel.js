// The counts of human labels, and the controls to train a model on them.

import { getJson, pollWhile, postRequest } from "./api.js";
import { el, setChildren } from "./dom.js";
import {
  formatCount,
  formatModelName,
  formatNumber,
  formatPercent,
  formatTimeLeft,
  joinParts,
} from "./format.js";
import {
  confirmAction,
  createActionButton,
  createErrorNotice,
  runWithErrorDisplay,
} from "./widgets.js";

const MAX_LABEL_CHIPS = 24;
const POLL_INTERVAL_MS = 300;
const REFRESH_DEBOUNCE_MS = 300;

const HELP_TEXT =
  "A label needs two confirmations or more, and pictures without it. " +
  "One that nobody judged is not taken as rejected.";

function createLabelChip({ label, confirmed, rejected }) {
  const title = `Confirmed ${formatCount(confirmed, "time")}, rejected ${formatCount(rejected, "time")}`;
  const counts = joinParts(
    confirmed && `✓ ${formatNumber(confirmed)}`,
    rejected && `✕ ${formatNumber(rejected)}`,
  );
  return el("span.chip", { title }, label, el("small", counts));
}

// The bar is indeterminate without a `task`.
function createProgress(task) {
  const total = task ? task.done + task.waiting : 0;
  const text = task
    ? joinParts(`Training: ${task.phase}`, formatTimeLeft(task.seconds_left))
    : "Training…";
  return [
    el("span", text),
    el("progress", {
      "aria-label": "Training",
      max: total || null,
      value: total ? task.done : null,
    }),
  ];
}

function createResultNotice({ error, stopped, model, warnings }) {
  if (stopped) return el("p.notice", `Training was stopped: ${stopped}.`);
  if (error) return createErrorNotice(new Error(error));
  if (!model) return undefined;
  const modelName = formatModelName(`${model.model}@${model.version}`);
  return el(
    "div.notice.success",
    { role: "status" },
    el("strong", `Trained ${modelName} on ${formatCount(model.images, "picture")}.`),
    el(
      "p",
      `It knows ${formatCount(model.labels, "label")}`,
      model.f1 == null ? ". " : `, with an F1 of ${formatPercent(model.f1)} on held-out pictures. `,
      el("a", { href: "models" }, "See how each label does"),
    ),
    warnings.map((warning) => el("p", warning)),
  );
}

// Updates `tableInfo` in place when a training finishes.
export async function createTrainingPanel(tableInfo, signal) {
  const [title, statusPanel, chips] = [el("h2"), el("div"), el("div.chips")];
  let labelCounts;
  let refreshTimer;

  async function refreshCounts() {
    labelCounts = await getJson("label-counts", {}, signal);
    const imageCount = labelCounts.pictures;
    setChildren(
      title,
      imageCount > 0 ? `${formatCount(imageCount, "picture")} taught` : "Nothing taught yet",
    );
    setChildren(chips, labelCounts.labels.slice(0, MAX_LABEL_CHIPS).map(createLabelChip));
  }

  async function pollTraining(wasStartedHere) {
    const meter = el("div.meter");
    const toolbar = el(
      "div.toolbar",
      meter,
      createActionButton("", "Stop", () => postRequest("cancel-training")),
    );
    let wasRunning = wasStartedHere;
    await pollWhile(POLL_INTERVAL_MS, signal, async () => {
      const training = await getJson("training-status", {}, signal);
      retrainButton.hidden = training.is_running;
      if (training.is_running) {
        setChildren(meter, createProgress(training.task));
        if (!toolbar.isConnected) setChildren(statusPanel, toolbar);
        wasRunning = true;
      } else {
        setChildren(statusPanel, (wasRunning || training.error) && createResultNotice(training));
      }
      return training.is_running;
    });
    if (wasRunning) Object.assign(tableInfo, await getJson("table", {}, signal));
  }

  async function startTraining() {
    const isConfirmed = await confirmAction(
      "Train a model on these labels?",
      "Train",
      `The new version of “${tableInfo.trains}” will know only the labels that people confirmed.`,
      tableInfo.is_owner &&
        `It will replace ${formatModelName(tableInfo.model)} for ${tableInfo.table}, and all ` +
          "pictures will be tagged again. What people judged stays, and Models takes you back.",
    );
    if (!isConfirmed) return;
    await postRequest("start-training");
    runWithErrorDisplay(statusPanel, () => pollTraining(true));
  }

  const retrainButton = createActionButton(".primary", "Retrain", startTraining);
  await refreshCounts();
  runWithErrorDisplay(statusPanel, () => pollTraining(false));
  return {
    element: el(
      "section.card.training-panel",
      el("div.toolbar", el("div", title, el("p.note", HELP_TEXT)), retrainButton),
      statusPanel,
      chips,
    ),
    // Debounced, since counting reads every labelled row.
    scheduleRefresh() {
      clearTimeout(refreshTimer);
      refreshTimer = setTimeout(
        () => runWithErrorDisplay(chips, refreshCounts),
        REFRESH_DEBOUNCE_MS,
      );
    },
    getTrainableLabels: () =>
      labelCounts.labels.filter(({ confirmed }) => confirmed > 1).map(({ label }) => label),
  };
}
