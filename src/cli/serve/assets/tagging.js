// Controls for the table's watch: starting it, its progress, and its failed rows.

import { getJson, pollWhile, postRequest } from "./api.js";
import { el, setChildren } from "./dom.js";
import { formatCount, formatNumber, formatTimeLeft, joinParts } from "./format.js";
import { reloadView } from "./navigation.js";
import { createActionButton, createEmptyState } from "./widgets.js";

const PHASE_TITLES = {
  labelling: "Tagging",
  relabelling: "Tagging again",
  paused: "Tagging is paused",
  stalled: "Tagging is stalled",
};

// The empty state of a table that is not watched.
export function createTaggingPrompt(tableInfo) {
  const title = `Nothing tags the pictures in ${tableInfo.table} yet`;
  if (!tableInfo.is_owner) {
    return createEmptyState(title, el("p", "The table’s owner can start that from this page."));
  }
  const startTagging = () => postRequest("start-tagging").then(reloadView);
  return createEmptyState(
    title,
    el(
      "p",
      "Tagging adds a column of tags and an index to the table. It labels every picture in the ",
      "background, and new ones as they arrive.",
    ),
    createActionButton(".primary", "Start tagging", startTagging),
  );
}

// The argument is the response of api/queue.
export function createQueueMeter({ phase, done, waiting, seconds_left, error }) {
  const text = joinParts(
    PHASE_TITLES[phase],
    `${formatNumber(waiting)} to go`,
    error ?? formatTimeLeft(seconds_left),
  );
  const progress = el("progress", {
    "aria-label": "Tagging",
    max: done + waiting || 1,
    value: done,
  });
  return el("div.meter", el("span", text), progress);
}

function createFailureList(failures, totalCount) {
  const createItem = ({ key, name, cause }) =>
    el("li", el("strong", name ?? `Picture ${key}`), cause);
  return [
    el("h3", `${formatCount(totalCount, "picture")} could not be tagged`),
    el("ul.failures", failures.map(createItem)),
    totalCount > failures.length &&
      el("p.note", el("code", "annotate.failures"), " lists them all."),
    createActionButton("", "Try them again", () => postRequest("retry")),
  ];
}

// Renders the queue's status into `container` every second, until `signal` is aborted.
export function pollQueue(container, signal) {
  const [meter, controls, failurePanel] = [el("div"), el("div"), el("div.failure-panel")];
  setChildren(container, el("div.toolbar", meter, controls), failurePanel);
  // Elements with buttons are rendered only when their state changes, so a button keeps the focus.
  const renderedStates = new Map();
  const renderIfChanged = (element, state, createChildren) => {
    const serialized = JSON.stringify(state);
    if (renderedStates.get(element) !== serialized) setChildren(element, createChildren());
    renderedStates.set(element, serialized);
  };
  return pollWhile(1000, signal, async () => {
    const watch = await getJson("queue", {}, signal);
    if (!watch) {
      setChildren(
        container,
        el("p.note", "Only the table’s owner sees the queue and its failures."),
      );
      return false;
    }
    const failures = watch.failed > 0 ? await getJson("failures", {}, signal) : [];
    const [isIdle, isPaused] = [watch.phase === "idle", watch.phase === "paused"];
    setChildren(
      meter,
      isIdle
        ? el("p.note", "Up to date. New pictures are tagged as they arrive.")
        : createQueueMeter(watch),
    );
    const togglePause = () => postRequest("pause", { paused: !isPaused });
    renderIfChanged(
      controls,
      watch.phase,
      () => !isIdle && createActionButton("", isPaused ? "Resume" : "Pause", togglePause),
    );
    renderIfChanged(
      failurePanel,
      [failures, watch.failed],
      () => watch.failed > 0 && createFailureList(failures, watch.failed),
    );
    return true;
  });
}
