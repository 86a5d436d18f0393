// Line chart of disease probability by round. Coordinates are percentages, so resizing does not scale the text.

import { createSvgElement, getElement } from "./dom.js";
import { formatPercent } from "./format.js";

const MAX_TICK_COUNT = 12;

// Each item of `seriesList` is { disease, colorClass, values, isSelected }, with one value per round (at least two).
export function renderChart(seriesList) {
  const selectedSeries = seriesList.find((series) => series.isSelected);
  const roundCount = selectedSeries.values.length;
  const yMax = Math.ceil(4 * Math.max(...seriesList.flatMap((series) => series.values))) / 4;
  const scaleX = (index) => `${(100 * index) / (roundCount - 1)}%`;
  const scaleY = (value) => `${100 * (1 - value / yMax)}%`;

  const gridValues = [0, 0.25, 0.5, 0.75, 1].filter((value) => value <= yMax);
  const gridElements = gridValues.flatMap((value) => [
    createSvgElement("line", { class: "grid", x1: 0, x2: "100%", y1: scaleY(value), y2: scaleY(value) }),
    createSvgElement("text", { x: -10, y: scaleY(value), dy: 4, "text-anchor": "end" }, `${100 * value}%`),
  ]);
  const tickStride = Math.ceil(roundCount / MAX_TICK_COUNT);
  const tickLabels = selectedSeries.values
    .map((_, index) =>
      createSvgElement("text", { x: scaleX(index), y: "100%", dy: 19, "text-anchor": "middle" }, index + 1),
    )
    .filter((_, index) => index % tickStride === 0);

  const createSeriesGroup = ({ disease, colorClass, values, isSelected }) =>
    createSvgElement(
      "g",
      { class: isSelected ? `${colorClass} selected` : colorClass },
      createSvgElement("title", {}, disease),
      ...values.slice(1).map((value, index) =>
        createSvgElement("line", {
          x1: scaleX(index),
          y1: scaleY(values[index]),
          x2: scaleX(index + 1),
          y2: scaleY(value),
        }),
      ),
      ...values.map((value, index) =>
        createSvgElement("circle", { cx: scaleX(index), cy: scaleY(value), r: isSelected ? 4 : 2 }),
      ),
    );
  const drawOrder = [...seriesList.filter((series) => series !== selectedSeries), selectedSeries];
  const formattedValues = selectedSeries.values.map(formatPercent).join(", ");
  getElement("chart").replaceChildren(...gridElements, ...tickLabels, ...drawOrder.map(createSeriesGroup));
  getElement("chart").setAttribute("aria-label", `${selectedSeries.disease}, by round: ${formattedValues}`);
}
