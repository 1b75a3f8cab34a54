// Localizes a label with sliding windows. The model scores overlapping crops, and each point gets
// the weighted mean score of the crops around it. This treats the model as a black box, and one
// pass serves every label.

import { postRequest } from "./api.js";
import { el } from "./dom.js";
import { getScore } from "./labels.js";

export const MIN_DETECTION_SCORE = 0.05;

const GRID_SIZE = 64; // Cells per side.
const CROP_SIZE = 224; // Pixels per side.

// RGB stops, by ascending score and lightness.
const COLOR_MAP = [
  [14, 12, 56],
  [96, 24, 120],
  [204, 62, 82],
  [250, 150, 24],
  [255, 238, 110],
];

// Coarse to fine, so that a first map appears early. `size` is a fraction of the image's sides.
const SCALES = [
  { size: 1 / 2, windowsPerSide: 3 },
  { size: 1 / 3, windowsPerSide: 5 },
  { size: 1 / 4, windowsPerSide: 6 },
];

// (x, y) is a window's center. The outer windows extend past the image and so contain only its
// border, which would otherwise get the score of the adjacent region.
function createWindows({ size, windowsPerSide }) {
  const centers = Array.from({ length: windowsPerSide }, (_, i) => (i + 0.5) / windowsPerSide);
  return centers.flatMap((y) => centers.map((x) => ({ x, y, size })));
}

// Returns [offset, extent] in pixels, clipped to an axis of `length` pixels.
function computePixelRange(center, size, length) {
  const start = Math.max(0, center - size / 2);
  return [start * length, (Math.min(1, center + size / 2) - start) * length];
}

// Returns a base64 JPEG for each window.
function encodeCrops(image, windows) {
  const canvas = el("canvas", { width: CROP_SIZE, height: CROP_SIZE });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  return windows.map(({ x, y, size }) => {
    const [left, width] = computePixelRange(x, size, image.naturalWidth);
    const [top, height] = computePixelRange(y, size, image.naturalHeight);
    context.drawImage(image, left, top, width, height, 0, 0, CROP_SIZE, CROP_SIZE);
    return canvas.toDataURL("image/jpeg", 0.9).split(",")[1];
  });
}

// After each scale, yields all windows so far, each with its `labels`.
export async function* scoreWindows(image, signal) {
  await image.decode();
  const scoredWindows = [];
  for (const windows of SCALES.map(createWindows)) {
    const body = JSON.stringify(encodeCrops(image, windows));
    const labels = await postRequest("annotate-crops", {}, { body, signal });
    scoredWindows.push(...windows.map((crop, i) => ({ ...crop, labels: labels[i] })));
    yield scoredWindows;
  }
}

// The weight is a Gaussian around each window's center, which also smooths the map.
function computeWeightedMean(x, y, windows, scores) {
  let [scoreSum, weightSum] = [0, 0];
  windows.forEach((crop, i) => {
    const squaredDistance = (x - crop.x) ** 2 + (y - crop.y) ** 2;
    const weight = Math.exp((-8 * squaredDistance) / crop.size ** 2) / crop.size ** 2;
    scoreSum += weight * scores[i];
    weightSum += weight;
  });
  return scoreSum / weightSum;
}

// `fraction` is from 0 to 1.
function interpolateColor(fraction) {
  const position = fraction * (COLOR_MAP.length - 1);
  const [lower, upper] = [COLOR_MAP[Math.floor(position)], COLOR_MAP[Math.ceil(position)]];
  return lower.map((value, i) => value + (upper[i] - value) * (position % 1));
}

// Draws the map of `label` at the size of `image`. Returns the maximum score of any window.
export function drawHeatMap(canvas, image, windows, label) {
  const scores = windows.map(({ labels }) => getScore(labels, label) ?? 0);
  const getCenter = (cell) => (cell + 0.5) / GRID_SIZE;
  const means = Array.from({ length: GRID_SIZE * GRID_SIZE }, (_, i) => {
    const [x, y] = [getCenter(i % GRID_SIZE), getCenter(Math.floor(i / GRID_SIZE))];
    return computeWeightedMean(x, y, windows, scores);
  });
  // The lower bound keeps normalization from amplifying noise when the label is absent.
  const maxMean = Math.max(MIN_DETECTION_SCORE, ...means);
  const pixels = means.flatMap((mean) => [...interpolateColor((mean / maxMean) ** 1.5), 255]);
  const grid = new OffscreenCanvas(GRID_SIZE, GRID_SIZE);
  const imageData = new ImageData(Uint8ClampedArray.from(pixels), GRID_SIZE);
  grid.getContext("2d").putImageData(imageData, 0, 0);
  [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
  canvas.getContext("2d").drawImage(grid, 0, 0, canvas.width, canvas.height);
  return Math.max(...scores);
}
