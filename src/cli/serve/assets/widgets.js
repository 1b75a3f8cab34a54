// Small components that several views share.

import { buildImageUrl } from "./api.js";
import { el, setChildren } from "./dom.js";

export const createSpinner = (text) => el("p.spinner", { role: "status" }, text);

export const createEmptyState = (title, ...children) =>
  el("div.empty-state", el("h2", title), children);

// The first line of `error.message` is the message proper, and the others are details and hints.
export function createErrorNotice(error) {
  const [message, ...details] = error.message.split("\n");
  return el(
    "div.notice.error",
    { role: "alert" },
    el("strong", message),
    details.map((line) => el("p", line)),
  );
}

// Runs `task`. If it throws anything but an AbortError, shows the error in `container`.
export async function runWithErrorDisplay(container, task) {
  try {
    await task();
  } catch (error) {
    if (error.name !== "AbortError") setChildren(container, createErrorNotice(error));
  }
}

// A button that is busy while `task` runs, and shows its error. `classes` is "" or, say, ".primary".
export function createActionButton(classes, text, task) {
  const errorContainer = el("div.action-error");
  const button = el(`button${classes}`, { type: "button" }, text);
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    setChildren(errorContainer);
    button.ariaBusy = "true";
    await runWithErrorDisplay(errorContainer, task);
    button.ariaBusy = null;
  });
  return el("div.action", button, errorContainer);
}

// Resolves to the dialog's returnValue when it is closed.
export function openDialog(dialog) {
  document.querySelector("main").append(dialog);
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

// Resolves to true if the user confirms. Falsy `paragraphs` are omitted.
export async function confirmAction(question, confirmText, ...paragraphs) {
  const buttons = el(
    "div.buttons",
    el("button", { value: "no" }, "Cancel"),
    el("button.primary", { value: "yes", autofocus: true }, confirmText),
  );
  const body = paragraphs.map((text) => text && el("p", text));
  const form = el("form", { method: "dialog" }, el("h2", question), body, buttons);
  return (await openDialog(el("dialog.confirmation", { "aria-label": question }, form))) === "yes";
}

export const createBar = (fraction) => el("span.bar", { "--fraction": fraction });

export const getDisplayName = (row) => row.name?.split("/").pop() || `Picture ${row.key}`;

// An <img> for the preview of a stored image, at most `side` pixels a side.
export function createRowImage(row, side, attributes = {}) {
  const onerror = () => image.replaceWith(el("span.image-error", "Cannot be shown"));
  const image = el("img", {
    alt: getDisplayName(row),
    onerror,
    ...attributes,
    src: buildImageUrl(row, side),
  });
  return image;
}
