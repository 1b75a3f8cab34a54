// The Recognise view: annotates an image that is dropped, pasted or selected. Nothing is stored.

import { createAnnotatedImage } from "./annotated-image.js";
import { postRequest } from "./api.js";
import { el, setChildren } from "./dom.js";
import { getScore, sortByScore } from "./labels.js";
import { createSpinner, runWithErrorDisplay } from "./widgets.js";

async function annotateFile(file, tableInfo, signal) {
  const maxBytes = tableInfo.most_upload_bytes;
  if (file.size > maxBytes) {
    throw new Error(
      `${file.name} is larger than ${maxBytes / 2 ** 20} MB.\nChoose a smaller copy.`,
    );
  }
  const { tags, best, preview } = await postRequest("annotate", {}, { body: file, signal });
  const labels = sortByScore({ ...best, ...tags })
    .map(([label, score]) => ({ label, score, isBelowThreshold: getScore(tags, label) == null }))
    .filter(({ score, isBelowThreshold }, rank) => !isBelowThreshold || rank < 3 || score >= 0.01);
  const footer =
    labels.some(({ isBelowThreshold }) => isBelowThreshold) &&
    el("p.note", "Grey labels score too low to be stored as tags.");
  const image = el("img", { alt: file.name, src: `data:image/jpeg;base64,${preview}` });
  return createAnnotatedImage({ image, labels, footer, selectedLabel: labels[0]?.label, signal });
}

export function renderRecogniseView(view, { tableInfo, signal }) {
  const accept = ["image/*", ...tableInfo.image_extensions].join(",");
  const input = el("input", { type: "file", accept, hidden: true });
  const dropZone = el(
    "div.drop-zone",
    el(
      "div",
      el("h2.drop-zone-title", "What is in this picture?"),
      el("p", "Drop or paste a picture here. It is not stored."),
    ),
    el("button.primary", { type: "button", onclick: () => input.click() }, "Choose a picture"),
    input,
  );
  const result = el("div");
  let fileController = new AbortController();

  function handleFile(file) {
    if (!file) return;
    fileController.abort();
    fileController = new AbortController();
    const fileSignal = AbortSignal.any([signal, fileController.signal]);
    dropZone.classList.add("compact");
    setChildren(result, createSpinner(`Looking at ${file.name}…`));
    runWithErrorDisplay(result, async () =>
      setChildren(result, await annotateFile(file, tableInfo, fileSignal)),
    );
  }

  const onDrag = (event) => {
    event.preventDefault();
    dropZone.classList.toggle("drag-over", event.type === "dragover");
    if (event.type === "drop") handleFile(event.dataTransfer.files[0]);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, { signal });
  addEventListener("paste", (event) => handleFile(event.clipboardData.files[0]), { signal });
  input.addEventListener("change", () => {
    handleFile(input.files[0]);
    input.value = "";
  });
  setChildren(view, dropZone, result);
}
