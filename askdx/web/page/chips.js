// Renders the patient's messages, and an editable chip for each extracted or answered symptom.

import { createElement, createScreenReaderText, getElement, replaceChildrenKeepingFocus } from "./dom.js";
import { ANSWER_LABELS, getSymptomLabel } from "./format.js";
import { getActiveAnswers } from "./rounds.js";

function createChip(label, symptom, answer, { onChangeAnswer, onRemove }) {
  const toggledAnswer = answer === "yes" ? "no" : "yes";
  // Ignore the second click of a double click: it would hit the chip that moves into this position.
  const handleRemoveClick = (event) => event.detail < 2 && onRemove(symptom);
  return createElement(
    "li",
    { class: `chip ${answer}` },
    createElement(
      "button",
      { "data-key": `switch ${symptom}`, click: () => onChangeAnswer(symptom, toggledAnswer) },
      createElement("bdi", {}, label),
      " ",
      createElement("b", {}, ANSWER_LABELS[answer]),
      createScreenReaderText(`, change to ${toggledAnswer}`),
    ),
    createElement("button", { class: "remove", "aria-label": `Remove ${label}`, click: handleRemoveClick }, "×"),
  );
}

export function renderChips(model, rounds, handlers) {
  const texts = rounds.map((round) => round.text).filter(Boolean);
  const chips = getActiveAnswers(rounds).map(([symptom, answer]) =>
    createChip(getSymptomLabel(model, symptom), symptom, answer, handlers),
  );
  const quotes = texts.map((text) => createElement("blockquote", { dir: "auto" }, text));
  replaceChildrenKeepingFocus(getElement("messages"), quotes);
  replaceChildrenKeepingFocus(getElement("chips"), chips);
  getElement("chips-hint").hidden = !chips.length;
}
