// Renders the probability history: the chart, and each round's change to the selected disease's probability.

import { renderChart } from "./chart.js";
import { createElement, createScreenReaderText, getElement } from "./dom.js";
import { ANSWER_LABELS, formatPercent, getSymptomLabel } from "./format.js";
import { isRemoved } from "./rounds.js";

// `diagnoses` lists only the top ten. For any other `disease`, return the last probability as an upper bound.
const getProbability = (diagnoses, disease) =>
  (diagnoses.find((diagnosis) => diagnosis.disease === disease) ?? diagnoses.at(-1)).probability;

function createRoundSummary(model, round) {
  const answers = round.answers.filter(([, answer]) => !isRemoved(round, answer));
  const children = answers.flatMap(([symptom, answer], index) => [
    index ? ", " : "",
    createElement("bdi", {}, getSymptomLabel(model, symptom)),
    " ",
    createElement("b", { class: answer }, ANSWER_LABELS[answer]),
  ]);
  return createElement("span", { class: "round-summary" }, ...(children.length ? children : ["your words"]));
}

// `delta` and `maxDelta` are in percentage points. A delta of `maxDelta` fills half of the cell.
function createDeltaCells(delta, maxDelta) {
  const bar = createElement("span", { class: delta < 0 ? "down" : "up" });
  bar.style.width = `${(50 * Math.abs(delta)) / maxDelta}%`;
  const signedDelta = delta > 0 ? `+${delta}` : delta < 0 ? `−${-delta}` : "0";
  return [
    createElement("span", { class: "delta-bar" }, bar),
    createElement("span", { class: "points" }, signedDelta, createScreenReaderText(" points")),
  ];
}

const createInitialCells = (probability) => [
  createElement("span", { class: "start" }, "starts at"),
  createElement("span", { class: "points" }, formatPercent(probability)),
];

export function renderHistory(model, rounds, turns, topDiagnoses, selectedDisease) {
  const rankedRounds = rounds
    .map((round, index) => ({ round, diagnoses: turns[index + 1].diagnoses }))
    .filter(({ diagnoses }) => diagnoses.length);
  getElement("history").hidden = !topDiagnoses.length || rankedRounds.length < 2;
  if (getElement("history").hidden) return;

  const seriesList = topDiagnoses.map(({ disease, colorClass }) => ({
    disease,
    colorClass,
    values: rankedRounds.map(({ diagnoses }) => getProbability(diagnoses, disease)),
    isSelected: disease === selectedDisease,
  }));
  renderChart(seriesList);

  const { values, colorClass } = seriesList.find((series) => series.isSelected);
  // Round before subtracting, so that the deltas sum to the percentage shown in the ranking.
  const percentages = values.map((value) => Math.round(100 * value));
  const deltas = percentages.slice(1).map((percentage, index) => percentage - percentages[index]);
  const maxDelta = Math.max(10, ...deltas.map(Math.abs));
  const listItems = rankedRounds.map(({ round }, index) => {
    const cells = index ? createDeltaCells(deltas[index - 1], maxDelta) : createInitialCells(values[0]);
    return createElement("li", {}, createRoundSummary(model, round), ...cells);
  });
  const diseaseLabel = createElement("bdi", { class: colorClass }, selectedDisease);
  getElement("history-title").replaceChildren("What moved ", diseaseLabel);
  getElement("deltas").className = colorClass;
  getElement("deltas").replaceChildren(...listItems);
}
