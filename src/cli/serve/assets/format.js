export const formatNumber = (value) => value.toLocaleString("en");

export const formatCount = (value, noun) =>
  `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;

export const formatPercent = (fraction) =>
  fraction == null ? "–" : `${Math.round(fraction * 100)}%`;

export const formatTimestamp = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function formatTimeLeft(seconds) {
  if (seconds == null) return "";
  if (seconds < 90) return `${formatCount(Math.ceil(seconds), "second")} left`;
  if (seconds < 5400) return `${formatCount(Math.round(seconds / 60), "minute")} left`;
  return `${formatCount(Math.round(seconds / 3600), "hour")} left`;
}

// Omits falsy parts.
export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

// `model` is "imagenet" or name@version.
export const formatModelName = (model) =>
  model === "imagenet" ? "the built-in model" : `“${model.replace(/@(\d+)$/, "” version $1")}`;
