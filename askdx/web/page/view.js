// Renders the state { model, rounds, turns }, where turns[n] is the server's response after n rounds.

import { renderChips } from "./chips.js";
import { animateElement, createElement, getElement } from "./dom.js";
import { formatPercent, getSymptomLabel } from "./format.js";
import { renderHistory } from "./history.js";
import { MAX_VISIBLE_DISEASES, renderRanking } from "./ranking.js";
import { getActiveAnswers } from "./rounds.js";

let userSelectedDisease = null;

export function renderModelInfo(model) {
  const labels = Object.values(model.symptoms);
  for (const notice of document.querySelectorAll(".notice")) notice.textContent = model.notice;
  getElement("symptoms").replaceChildren(...labels.map((value) => createElement("option", { value })));
  getElement("complaint").placeholder = `For example: ${labels.slice(0, 2).join(", ")}…`;
}

// Shows the error banner with `message`, or hides it if `message` is null.
export function renderError(message) {
  getElement("failure").hidden = !message;
  getElement("failure-cause").textContent = message ? `${message} Nothing you entered is lost.` : "";
}

// Returns a truthy value if the banner is visible and its reasons changed.
function renderUrgentBanner(model, { urgent, diagnoses }) {
  const isDisease = (reason) => diagnoses.some(({ disease }) => disease === reason);
  const formatReason = (reason) => (isDisease(reason) ? `possible ${reason}` : getSymptomLabel(model, reason));
  const reasonsText = urgent.map(formatReason).join(", ");
  const hasChanged = reasonsText && reasonsText !== getElement("urgent-signs").textContent;
  getElement("urgent").hidden = !reasonsText;
  getElement("urgent-signs").textContent = reasonsText;
  getElement("urgent-advice").textContent = reasonsText && model.urgent_advice;
  return hasChanged;
}

function renderQuestion(rounds, { question, should_stop }) {
  const text = question?.text ?? "Nothing is left to ask.";
  const answeredCount = rounds.filter((round) => round.isQuestion).length;
  const lastRound = rounds.at(-1);
  const heading = getElement("question");
  if (text !== heading.textContent) animateElement(heading, { opacity: 0, translate: "0 .4rem" });
  heading.textContent = text;
  getElement("progress").textContent = question ? `Question ${answeredCount + 1}` : "Finished";
  getElement("answers").hidden = !question;
  getElement("stop").hidden = !(question && should_stop);
  getElement("no-symptoms-found").hidden = !lastRound.text || lastRound.answers.length > 0;
}

function renderResults(state) {
  const { diagnoses } = state.turns.at(-1);
  const isSelectionVisible = diagnoses
    .slice(0, MAX_VISIBLE_DISEASES)
    .some(({ disease }) => disease === userSelectedDisease);
  const selectedDisease = isSelectionVisible ? userSelectedDisease : diagnoses[0]?.disease;
  const topDiagnoses = renderRanking(diagnoses, selectedDisease, (disease) => {
    userSelectedDisease = disease;
    renderResults(state);
  });
  const hasEvidence = getActiveAnswers(state.rounds).some(([, answer]) => answer !== "unknown");
  getElement("only-priors").hidden = !topDiagnoses.length || hasEvidence;
  renderHistory(state.model, state.rounds, state.turns, topDiagnoses, selectedDisease);
}

// Writes a summary of the turn to the `aria-live` region, for screen readers.
function updateLiveRegion({ diagnoses: [top] }) {
  const getVisibleText = (id) => (getElement(id).hidden ? "" : getElement(id).textContent);
  const diagnosisText = top ? `Likeliest: ${top.disease}, ${formatPercent(top.probability)}.` : "";
  const sentences = [getVisibleText("no-symptoms-found"), diagnosisText, ...["stop", "question"].map(getVisibleText)];
  getElement("announcement").textContent = sentences.join(" ");
}

export function renderState(state, chipHandlers) {
  const turn = state.turns.at(-1);
  const hasStarted = state.rounds.length > 0;
  const hasNewUrgentReasons = renderUrgentBanner(state.model, turn);
  getElement("complaint-form").hidden = hasStarted;
  getElement("consultation").hidden = !hasStarted;
  if (!hasStarted) {
    userSelectedDisease = null;
    getElement("announcement").textContent = "";
    getElement("complaint").focus();
    return;
  }
  renderQuestion(state.rounds, turn);
  renderChips(state.model, state.rounds, chipHandlers);
  renderResults(state);
  updateLiveRegion(turn);
  // Focus the question: shortcuts are disabled in text fields, and the focused control may have been removed.
  const focusedElement = document.activeElement;
  if (focusedElement.matches("body, input, [hidden] *")) getElement("question").focus({ preventScroll: true });
  if (hasNewUrgentReasons || focusedElement.matches("textarea, input")) scrollTo(0, 0);
}
