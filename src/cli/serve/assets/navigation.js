// The URL holds the page's state. On "popstate", app.js renders the view that it selects.

export const reloadView = () => dispatchEvent(new Event("popstate"));

export function navigateTo(url) {
  history.pushState(null, "", url);
  scrollTo(0, 0);
  reloadView();
}
