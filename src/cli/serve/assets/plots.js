// Per-label precision and recall, as a scatter plot and a table.

import { el, svg } from "./dom.js";
import { formatCount, formatNumber, formatPercent } from "./format.js";
import { createBar } from "./widgets.js";

const MAX_POINT_LABELS = 4;
// In SVG user units.
const [PLOT_LEFT, PLOT_TOP, PLOT_SIZE] = [52, 14, 280];

// Returns the labels with the lowest precision + recall, except those whose text would overlap.
function selectPointLabels(labels) {
  const getQuality = ({ precision = 0, recall }) => precision + recall;
  const worstLabels = labels
    .toSorted((a, b) => getQuality(a) - getQuality(b))
    .slice(0, MAX_POINT_LABELS);
  const selected = [];
  for (const label of worstLabels) {
    const isOverlapping = ({ precision = 0, recall }) =>
      Math.abs(precision - (label.precision ?? 0)) < 0.05 && Math.abs(recall - label.recall) < 0.3;
    if (!selected.some(isOverlapping)) selected.push(label);
  }
  return selected;
}

// `labels` is sorted by descending support.
function createScatterPlot(labels) {
  const x = (fraction) => PLOT_LEFT + fraction * PLOT_SIZE;
  const y = (fraction) => PLOT_TOP + (1 - fraction) * PLOT_SIZE;
  const createTick = (fraction) => [
    svg("line", { x1: x(0), x2: x(1), y1: y(fraction), y2: y(fraction) }),
    svg("line", { x1: x(fraction), x2: x(fraction), y1: y(0), y2: y(1) }),
    svg("text", { x: x(0) - 8, y: y(fraction) + 4, "text-anchor": "end" }, formatPercent(fraction)),
    svg("text", { x: x(fraction), y: y(0) + 18 }, formatPercent(fraction)),
  ];
  const createPoint = ({ label, support, precision, recall }) =>
    svg(
      "circle",
      { cx: x(recall), cy: y(precision ?? 0), r: 3 + 6 * Math.sqrt(support / labels[0].support) },
      svg(
        "title",
        `${label}: precision ${formatPercent(precision)}, recall ${formatPercent(recall)}`,
      ),
    );
  const createPointLabel = ({ label, precision = 0, recall }) => {
    const [anchor, offset] = recall < 0.5 ? ["start", 12] : ["end", -12];
    return svg(
      "text.point-label",
      { x: x(recall) + offset, y: y(precision) + 4, "text-anchor": anchor },
      label,
    );
  };
  return svg(
    "svg.scatter",
    { viewBox: "0 0 352 336", role: "img", "aria-label": "Precision against recall, by label" },
    [0, 0.25, 0.5, 0.75, 1].map(createTick),
    svg("text", { x: x(0.5), y: y(0) + 38 }, "Recall: how many are found"),
    svg(
      "text",
      { transform: `translate(10 ${y(0.5)}) rotate(-90)` },
      "Precision: how many are right",
    ),
    labels.map(createPoint),
    selectPointLabels(labels).map(createPointLabel),
  );
}

function createMetricsTable(labels) {
  const createMetricCell = (fraction) =>
    el("td", el("div.metric", createBar(fraction ?? 0), formatPercent(fraction)));
  const createRow = ({ label, support, precision, recall }) =>
    el(
      "tr",
      el("th", { scope: "row" }, label),
      el("td", formatNumber(support)),
      createMetricCell(precision),
      createMetricCell(recall),
    );
  const headers = ["Label", "Pictures", "Precision", "Recall"].map((name) => el("th", name));
  return el(
    "div.scroll-container",
    { tabindex: 0 },
    el("table.per-label", el("thead", el("tr", headers)), el("tbody", labels.map(createRow))),
  );
}

// `heldOut` is a model's summary.held_out, in which each label has [support, predicted, correct].
export function createLabelPlots(heldOut, labelCount) {
  const labels = Object.entries(heldOut.per_label).map(
    ([label, [support, predicted, correct]]) => ({
      label,
      support,
      precision: predicted > 0 ? correct / predicted : undefined,
      recall: correct / support,
    }),
  );
  labels.sort((a, b) => b.support - a.support);
  const omittedCount = labelCount - labels.length;
  return [
    el(
      "p.note",
      `Cross-validated on ${formatCount(heldOut.images, "training picture")}: each was scored by `,
      "a fit that had not seen it. The thresholds were chosen on the same scores, which flatters a ",
      "little.",
      omittedCount > 0 &&
        ` Figures are missing for its ${formatCount(omittedCount, "rarest label")}.`,
    ),
    el("div.plots", createScatterPlot(labels), createMetricsTable(labels)),
  ];
}
