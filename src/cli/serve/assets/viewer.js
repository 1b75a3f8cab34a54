// A modal dialog that shows one search result at full size.

import { createAnnotatedImage } from "./annotated-image.js";
import { buildUrl, FULL_SIDE } from "./api.js";
import { el, setChildren } from "./dom.js";
import { getMergedLabels, getScore } from "./labels.js";
import { createRowImage, getDisplayName, openDialog } from "./widgets.js";

// Resolves when the dialog is closed.
export async function openViewer(rows, initialIndex, tableInfo) {
  const [title, body] = [el("h2"), el("div")];
  let rowController = new AbortController();
  let currentIndex;

  function showRow(index) {
    const row = rows[index];
    if (!row) return;
    currentIndex = index;
    rowController.abort();
    rowController = new AbortController();
    const labels = getMergedLabels(row).map(([label, score]) => ({
      label,
      score,
      isConfirmed: getScore(row.labels, label) > 0,
    }));
    const createLink = (view, parameters, text) =>
      el("a.button", { href: buildUrl(view, parameters) }, text);
    const footer = el(
      "div.buttons",
      labels.length > 0 && createLink("search", { like: row.key }, "More like this"),
      tableInfo.may_teach && createLink("teach", { key: row.key }, "Correct the labels"),
    );
    const image = createRowImage(row, FULL_SIDE);
    setChildren(title, getDisplayName(row)).title = row.name ?? "";
    setChildren(
      body,
      createAnnotatedImage({ image, labels, footer, signal: rowController.signal }),
    );
  }

  const createButton = (name, symbol, onclick, autofocus) =>
    el("button.round", { type: "button", "aria-label": name, onclick, autofocus }, symbol);
  const closeButton = createButton("Close", "✕", () => dialog.close(), true);
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    closeButton.focus();
    showRow(currentIndex + step);
  };
  const header = el(
    "header",
    title,
    createButton("Previous picture", "←", () => showRow(currentIndex - 1)),
    createButton("Next picture", "→", () => showRow(currentIndex + 1)),
    closeButton,
  );
  const dialog = el(
    "dialog.viewer",
    { "aria-label": "Picture", onkeydown },
    el("div", header, body),
  );
  showRow(initialIndex);
  await openDialog(dialog);
  rowController.abort();
}
