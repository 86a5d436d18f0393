// Renders the most probable diseases as bars, animated from their previous rank and width.

import { animateElement, createElement, getElement, replaceChildrenKeepingFocus } from "./dom.js";
import { formatPercent } from "./format.js";

export const MAX_VISIBLE_DISEASES = 5;

let previousByDisease = new Map();

// Add `rank` and `colorClass` to each diagnosis. A disease keeps its color while it remains visible.
function assignColors(diagnoses) {
  const usedColors = diagnoses.map(({ disease }) => previousByDisease.get(disease)?.colorClass);
  const allColors = Array.from({ length: MAX_VISIBLE_DISEASES }, (_, index) => `series-${index}`);
  const unusedColors = allColors.filter((colorClass) => !usedColors.includes(colorClass));
  return diagnoses.map((diagnosis, rank) => ({
    ...diagnosis,
    rank,
    colorClass: usedColors[rank] ?? unusedColors.shift(),
  }));
}

function createRow({ disease, probability, rank, colorClass }, isSelected, onSelect) {
  const bar = createElement("span", { class: "bar" });
  bar.style.width = `${100 * probability}%`;
  const row = createElement(
    "li",
    { class: colorClass },
    createElement(
      "button",
      { "data-key": disease, "aria-pressed": isSelected, "aria-controls": "history", click: () => onSelect(disease) },
      createElement("bdi", { class: "disease" }, disease),
      createElement("span", { class: "probability" }, formatPercent(probability)),
      createElement("span", { class: "track" }, bar),
    ),
  );
  const previous = previousByDisease.get(disease);
  animateElement(bar, { width: `${100 * (previous?.probability ?? 0)}%` });
  animateElement(row, previous ? { transform: `translateY(${100 * (previous.rank - rank)}%)` } : { opacity: 0 });
  return row;
}

// Returns the visible diagnoses, each with its `rank` and `colorClass`.
export function renderRanking(diagnoses, selectedDisease, onSelect) {
  const topDiagnoses = assignColors(diagnoses.slice(0, MAX_VISIBLE_DISEASES));
  const rows = topDiagnoses.map((diagnosis) => createRow(diagnosis, diagnosis.disease === selectedDisease, onSelect));
  replaceChildrenKeepingFocus(getElement("ranking"), rows);
  getElement("no-ranking").hidden = topDiagnoses.length > 0;
  previousByDisease = new Map(topDiagnoses.map((diagnosis) => [diagnosis.disease, diagnosis]));
  return topDiagnoses;
}
