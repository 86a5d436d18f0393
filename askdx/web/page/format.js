// Display formatting for answers, probabilities and symptom names.

export const ANSWER_LABELS = { yes: "yes", no: "no", unknown: "unsure" };

export function formatPercent(probability) {
  if (probability < 0.005) return "<1%";
  return probability >= 0.995 ? ">99%" : `${Math.round(100 * probability)}%`;
}

export const getSymptomLabel = (model, symptom) =>
  Object.hasOwn(model.symptoms, symptom) ? model.symptoms[symptom] : symptom;
