// A text input that suggests labels, as an ARIA combobox.

import { el, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";

const MAX_OPTIONS = 8;

// `findOptions(text)` returns entries with a `label` and an optional `imageCount`. `onSelect`
// receives one of them, and `onSubmit` the typed text.
export function createCombobox({ name, placeholder, value = "", findOptions, onSelect, onSubmit }) {
  const listbox = el("ul.listbox", { id: "listbox", role: "listbox", "aria-label": "Labels" });
  const input = el("input", {
    type: "text",
    role: "combobox",
    value,
    placeholder,
    maxlength: 500,
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    enterkeyhint: "go",
    "aria-label": name,
    "aria-autocomplete": "list",
    "aria-controls": listbox.id,
  });
  let options = [];
  let activeIndex = -1;

  function setOptions(newOptions, newActiveIndex = -1) {
    [options, activeIndex] = [newOptions, newActiveIndex];
    const createOption = (entry, index) =>
      el(
        "li",
        {
          id: `option-${index}`,
          role: "option",
          "aria-selected": index === activeIndex,
          onmousedown: (event) => event.preventDefault(), // The input keeps the focus.
          onclick: () => selectOption(entry),
        },
        el("span", entry.label),
        entry.imageCount && el("small", formatNumber(entry.imageCount)),
      );
    setChildren(listbox, options.map(createOption)).hidden = options.length === 0;
    input.ariaExpanded = !listbox.hidden;
    input.ariaActiveDescendantElement = listbox.children[activeIndex] ?? null;
  }

  function selectOption(entry) {
    setOptions([]);
    onSelect(entry);
  }

  async function updateOptions() {
    const text = input.value;
    const matches = await findOptions(text);
    if (text === input.value && input.matches(":focus")) setOptions(matches.slice(0, MAX_OPTIONS));
  }

  input.addEventListener("input", updateOptions);
  input.addEventListener("blur", () => setOptions([]));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const cycleLength = options.length + 1; // Includes index -1, the input itself.
    if (event.isComposing) return;
    if (step && listbox.hidden) updateOptions();
    else if (step) setOptions(options, ((activeIndex + 1 + step + cycleLength) % cycleLength) - 1);
    else if (event.key === "Enter" && activeIndex >= 0) selectOption(options[activeIndex]);
    else if (event.key === "Escape" && !listbox.hidden) setOptions([]);
    else return;
    event.preventDefault();
  });
  const form = el("form.combobox", input, listbox);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    setOptions([]);
    onSubmit(input.value.trim());
  });
  setOptions([]);
  return { form, input };
}
