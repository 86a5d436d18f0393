// Event handlers and application state. A state change is committed only after the server responds.

import { fetchModelInfo, fetchTurn } from "./api.js";
import { getElement } from "./dom.js";
import { addKeyboardListener } from "./keyboard.js";
import {
  buildEvidence,
  createAnswerRound,
  createTextRound,
  getActiveAnswers,
  removeSymptom,
  replaceAnswer,
} from "./rounds.js";
import { renderError, renderModelInfo, renderState } from "./view.js";

// Minimum delay between an answer and the next question, so that a double press does not answer both.
const ANSWER_DELAY_MS = 280;

let state = { model: null, rounds: [], turns: [] };
const undoStack = [];
let isBusy = false;

// Run `action` unless another is in progress. If it throws, show the error with a retry button.
async function runAction(action) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = true;
  try {
    if (!state.model) renderModelInfo((state.model = await fetchModelInfo()));
    await action?.();
    renderError(null);
  } catch (error) {
    renderError(error.message);
    getElement("retry").onclick = () => runAction(action);
  } finally {
    isBusy = false;
    document.body.ariaBusy = false;
    getElement("tools").hidden = !undoStack.length;
  }
}

async function fetchTurnForRounds(rounds) {
  const turn = await fetchTurn(buildEvidence(rounds));
  // The server counts a removed symptom as an answer. Discard its ranking if no active answer remains.
  return getActiveAnswers(rounds).length ? turn : { ...turn, diagnoses: [] };
}

// Fetch the turn for every prefix of `rounds`, await the optional `renderDelay` promise, then render.
async function setRounds(rounds, renderDelay) {
  const prefixes = Array.from({ length: rounds.length + 1 }, (_, roundCount) => rounds.slice(0, roundCount));
  const turns = await Promise.all(prefixes.map(fetchTurnForRounds));
  await renderDelay;
  state = { ...state, rounds, turns };
  renderState(state, chipHandlers);
}

// Like `setRounds`, but also push the previous rounds onto `undoStack`.
async function commitRounds(rounds, renderDelay) {
  const previousRounds = state.rounds;
  await setRounds(rounds, renderDelay);
  undoStack.push(previousRounds);
}

const chipHandlers = {
  onChangeAnswer: (symptom, answer) => runAction(() => commitRounds(replaceAnswer(state.rounds, symptom, answer))),
  onRemove: (symptom) => runAction(() => commitRounds(removeSymptom(state.rounds, symptom))),
};

async function parseTextRound(text) {
  const { understood } = await fetchTurn({ text });
  return createTextRound(text, Object.entries(understood));
}

async function submitComplaint() {
  await commitRounds([await parseTextRound(getElement("complaint").value.trim())]);
  getElement("complaint").value = "";
}

async function submitAdditionalText() {
  const text = getElement("symptom-input").value.trim();
  if (!text) return;
  const [matchedSymptom] = Object.entries(state.model.symptoms).find(([, label]) => label === text) ?? [];
  const round = matchedSymptom ? createTextRound("", [[matchedSymptom, "yes"]]) : await parseTextRound(text);
  await commitRounds([...state.rounds, round]);
  getElement("symptom-input").value = "";
}

async function submitAnswer(button) {
  const round = createAnswerRound(state.turns.at(-1).question.symptom, button.value);
  const renderDelay = new Promise((resolve) => setTimeout(resolve, ANSWER_DELAY_MS));
  button.classList.add("chosen");
  await commitRounds([...state.rounds, round], renderDelay).finally(() => button.classList.remove("chosen"));
}

async function undoLastChange() {
  const complaint = state.rounds[0]?.text ?? "";
  await setRounds(undoStack.at(-1));
  undoStack.pop();
  if (!state.rounds.length) getElement("complaint").value = complaint;
}

function bindAction(element, eventType, action) {
  element.addEventListener(eventType, (event) => {
    event.preventDefault();
    runAction(action);
  });
}

bindAction(getElement("complaint-form"), "submit", submitComplaint);
bindAction(getElement("symptom-form"), "submit", submitAdditionalText);
bindAction(getElement("undo"), "click", undoLastChange);
bindAction(getElement("restart"), "click", () => state.rounds.length && commitRounds([]));
for (const button of getElement("answers").children) bindAction(button, "click", () => submitAnswer(button));
addKeyboardListener();
// Bypass `runAction`: its `isBusy` flag would drop a complaint submitted while this request is pending.
fetchModelInfo().then(renderModelInfo, () => runAction());
