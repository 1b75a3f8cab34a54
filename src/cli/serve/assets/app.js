// The entry point: renders the view that the URL selects.

import { getJson } from "./api.js";
import { el, setChildren } from "./dom.js";
import { clearLabelCache } from "./labels.js";
import { renderModelsView } from "./models-view.js";
import { navigateTo } from "./navigation.js";
import { renderRecogniseView } from "./recognise-view.js";
import { renderSearchView } from "./search-view.js";
import { renderTeachView } from "./teach-view.js";
import { runWithErrorDisplay } from "./widgets.js";

const VIEWS = {
  search: renderSearchView,
  recognise: renderRecogniseView,
  teach: renderTeachView,
  models: renderModelsView,
};

const main = document.querySelector("main");
let currentModel;
let viewController = new AbortController();

function renderCurrentView() {
  viewController.abort();
  viewController = new AbortController();
  const { signal } = viewController;
  const name = location.pathname.split("/").pop() || "search";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === name ? "page" : null;
  }
  runWithErrorDisplay(main, async () => {
    const tableInfo = await getJson("table", {}, signal);
    // Each view gets a new element, so one that renders late writes to a detached element.
    const view = el(`div.${name}`);
    setChildren(main, view).focus({ preventScroll: true });
    if (tableInfo.model !== currentModel) clearLabelCache();
    currentModel = tableInfo.model;
    const parameters = new URLSearchParams(location.search);
    const title = parameters.get("q") || document.querySelector("[aria-current]").text;
    document.title = `${title} · ${tableInfo.table}`;
    document.querySelector("#table-name").textContent = tableInfo.table;
    await VIEWS[name](view, { tableInfo, parameters, signal });
  });
}

addEventListener("popstate", renderCurrentView);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigateTo(link.href);
});
renderCurrentView();
