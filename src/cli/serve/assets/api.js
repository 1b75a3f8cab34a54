// The client of the HTTP API. URLs are relative, so they include the token.

// Maximum image sides, in pixels.
export const THUMBNAIL_SIDE = 360;
export const FULL_SIDE = 1280;

// An array value repeats its parameter, and a null or undefined value omits it.
export function buildUrl(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values ?? []].flat()) query.append(name, value);
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

// `bytes`, the stored file's size, invalidates the browser's cache when the image is replaced.
export const buildImageUrl = (row, side) =>
  buildUrl("api/image", { key: row.key, side, bytes: row.bytes });

async function fetchJson(endpoint, parameters, options) {
  const response = await fetch(buildUrl(`api/${endpoint}`, parameters), options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("pg_annotate serve does not respond.\nStart it again, and open its new URL.");
  });
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response.json();
}

export const getJson = (endpoint, parameters, signal) =>
  fetchJson(endpoint, parameters, { signal });

export const postRequest = (endpoint, parameters, { body, signal } = {}) =>
  fetchJson(endpoint, parameters, {
    method: "POST",
    headers: { "Content-Type": "application/octet-stream" },
    body,
    signal,
  });

// Calls `poll` every `intervalMs` until it returns false or `signal` is aborted.
export async function pollWhile(intervalMs, signal, poll) {
  while (!signal.aborted && (await poll())) {
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
  }
}
