// An image beside a bar for each label's score. Selecting a label overlays its heat map.

import { el, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { drawHeatMap, MIN_DETECTION_SCORE, scoreWindows } from "./heat-map.js";
import { createBar, runWithErrorDisplay } from "./widgets.js";

// Each of `labels` is { label, score }, with the optional flags isConfirmed and isBelowThreshold.
export function createAnnotatedImage({ image, labels, footer, selectedLabel, signal }) {
  const canvas = el("canvas", { hidden: true });
  const legend = el("div.note.legend", { role: "status" });
  let windows = [];
  let scoringPromise;
  let isScoringDone = false;

  function getLegendText(maxScore) {
    if (labels.length === 0) return "This picture has no labels.";
    if (selectedLabel == null) return "Choose a label to see where it is.";
    if (!isScoringDone) return `Looking for “${selectedLabel}”…`;
    if (maxScore < MIN_DETECTION_SCORE) {
      return `No part of the picture shows “${selectedLabel}” by itself.`;
    }
    return `The yellow parts look most like “${selectedLabel}”.`;
  }

  function renderSelection() {
    buttons.forEach((button, i) => {
      button.ariaPressed = labels[i].label === selectedLabel;
    });
    canvas.hidden = selectedLabel == null || windows.length === 0;
    const maxScore = canvas.hidden ? 0 : drawHeatMap(canvas, image, windows, selectedLabel);
    setChildren(legend, getLegendText(maxScore));
  }

  async function loadWindowScores() {
    for await (windows of scoreWindows(image, signal)) renderSelection();
    isScoringDone = true;
    renderSelection();
  }

  function selectLabel(label) {
    selectedLabel = label;
    renderSelection();
    if (label == null) return;
    scoringPromise ??= loadWindowScores();
    runWithErrorDisplay(legend, () => scoringPromise);
  }

  const buttons = labels.map(({ label, score, isConfirmed, isBelowThreshold }) =>
    el(
      isBelowThreshold ? "button.label-bar.below-threshold" : "button.label-bar",
      { type: "button", onclick: () => selectLabel(label === selectedLabel ? undefined : label) },
      el("span", label),
      el("small", isConfirmed ? "confirmed" : formatPercent(score)),
      createBar(score),
    ),
  );
  selectLabel(selectedLabel);
  return el(
    "div.split-layout",
    el("div", el("div.image-pane", image, canvas), legend),
    el("div.sidebar", el("div.label-bars", buttons), footer),
  );
}
