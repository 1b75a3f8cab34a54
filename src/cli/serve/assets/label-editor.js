// Confirms, rejects and adds the labels of one image. Each edit is saved immediately.

import { postRequest } from "./api.js";
import { createCombobox } from "./combobox.js";
import { bindShortcuts, el, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { findLabelsByPrefix, getScore, normalizeLabel, sortByScore } from "./labels.js";
import { runWithErrorDisplay } from "./widgets.js";

// Edits are sent sequentially, so that the last one takes effect.
let pendingSaves = Promise.resolve();

export const waitForSaves = () => pendingSaves;

// `leadingLabels` and `trailingLabels` are listed before and after the labels of `row`. Errors go
// into `errorContainer`, which outlives the editor.
export function createLabelEditor(
  row,
  { leadingLabels, trailingLabels, onSaved, errorContainer, signal },
) {
  const list = el("ul.label-editor", { "aria-label": "Labels" });
  const items = [];
  let selectedIndex = 0;

  function updateButtons() {
    for (const { label, element } of items) {
      const score = getScore(row.labels, label);
      const [confirmButton, rejectButton] = element.querySelectorAll("button");
      [confirmButton.ariaPressed, rejectButton.ariaPressed] = [score > 0, score === 0];
    }
  }

  function selectItem(index) {
    selectedIndex = Math.max(0, Math.min(index, items.length - 1));
    items.forEach(({ element }, i) => {
      element.classList.toggle("selected", i === selectedIndex);
    });
  }

  function focusItem(index) {
    selectItem(index);
    items[selectedIndex]?.element.focus();
  }

  // A `score` of 1 confirms the label, 0 rejects it, and undefined removes it.
  function setScore(label, score) {
    setChildren(errorContainer);
    const saveScore = async () => {
      row.labels = await postRequest("set-label", { key: row.key, label, score }).catch((error) => {
        throw new Error(`Your change to “${label}” was not saved.\n${error.message}`);
      });
      updateButtons();
      onSaved();
    };
    pendingSaves = pendingSaves.then(() => runWithErrorDisplay(errorContainer, saveScore));
  }

  function addItem(label) {
    if (items.some((item) => normalizeLabel(item.label) === normalizeLabel(label))) return;
    const index = items.length;
    const createButton = (selector, verb, symbol, score) => {
      const onclick = ({ currentTarget }) =>
        setScore(label, currentTarget.ariaPressed === "true" ? undefined : score);
      return el(selector, { type: "button", "aria-label": `${verb} ${label}`, onclick }, symbol);
    };
    const modelScore = getScore(row.tags, label);
    const element = el(
      "li",
      { tabindex: -1, onfocusin: () => selectItem(index) },
      el("span", label),
      modelScore > 0 && el("small", { title: "The model’s score" }, formatPercent(modelScore)),
      createButton("button.round.confirm", "Confirm", "✓", 1),
      createButton("button.round.reject", "Reject", "✕", 0),
    );
    items.push({ label, element });
    list.append(element);
  }

  // Without a `label`, only clears and leaves the input.
  function submitLabel(label) {
    input.value = "";
    if (label) {
      addItem(label);
      setScore(label, 1);
    }
    input.blur();
    focusItem(selectedIndex);
  }

  const { form, input } = createCombobox({
    name: "Add a label",
    placeholder: "Add a label",
    findOptions: findLabelsByPrefix,
    onSelect: ({ label }) => submitLabel(label),
    onSubmit: submitLabel,
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.defaultPrevented) submitLabel();
  });

  function setSelectedScore(score, step) {
    if (items[selectedIndex]) setScore(items[selectedIndex].label, score);
    focusItem(selectedIndex + step);
  }

  const shortcuts = {
    y: () => setSelectedScore(1, 1),
    n: () => setSelectedScore(0, 1),
    u: () => setSelectedScore(undefined, 0),
    a: () => input.focus(),
    arrowdown: () => focusItem(selectedIndex + 1),
    arrowup: () => focusItem(selectedIndex - 1),
  };
  bindShortcuts(shortcuts, signal);

  const rowLabels = [row.labels, row.tags].flatMap((vector) =>
    sortByScore(vector).map(([label]) => label),
  );
  [...leadingLabels, ...rowLabels, ...trailingLabels].forEach(addItem);
  updateButtons();
  selectItem(0);
  return [list, form];
}
