// A consultation is an immutable list of rounds. A round is { text, answers, isQuestion }, where
// `answers` lists [symptom, answer] pairs: the answered question, or the symptoms extracted from `text`.

export const createTextRound = (text, answers) => ({ text, answers, isQuestion: false });
export const createAnswerRound = (symptom, answer) => ({ text: "", answers: [[symptom, answer]], isQuestion: true });

// Returns a Map from each symptom to its most recent { answer, round }.
function getLatestAnswers(rounds) {
  return new Map(rounds.flatMap((round) => round.answers.map(([symptom, answer]) => [symptom, { answer, round }])));
}

// Returns the request body for `v1/consult`.
export function buildEvidence(rounds) {
  const given = [], asked = [];
  for (const [symptom, { answer, round }] of getLatestAnswers(rounds)) {
    (round.isQuestion ? asked : given).push([symptom, answer]);
  }
  const text = rounds.map((round) => round.text).filter(Boolean).join("\n");
  return { text, given: Object.fromEntries(given), asked: Object.fromEntries(asked) };
}

// A symptom removed from a text round is kept as "unknown", so that the server does not extract it again.
export const isRemoved = (round, answer) => !round.isQuestion && answer === "unknown";

// Returns the most recent [symptom, answer] pair of each symptom that has not been removed.
export function getActiveAnswers(rounds) {
  return [...getLatestAnswers(rounds)]
    .filter(([, { round, answer }]) => !isRemoved(round, answer))
    .map(([symptom, { answer }]) => [symptom, answer]);
}

// Replaces the answer for `symptom` in every round, so that the whole history is recomputed with `answer`.
export function replaceAnswer(rounds, symptom, answer) {
  const updatePair = ([name, previousAnswer]) => [name, name === symptom ? answer : previousAnswer];
  return rounds.map((round) => ({ ...round, answers: round.answers.map(updatePair) }));
}

export function removeSymptom(rounds, symptom) {
  const hasOnlySymptom = (round) => !round.text && round.answers[0]?.[0] === symptom;
  return replaceAnswer(rounds.filter((round) => !hasOnlySymptom(round)), symptom, "unknown");
}
