"""Decides whether a ranking of diseases calls for emergency care."""

from collections.abc import Mapping
from typing import Any

from askdx.language.emergencies import is_emergency_disease

# Of all emergency diseases together. Half of it warns over a tenth of simulated harmless patients.
MIN_EMERGENCY_PROBABILITY = 0.1


def find_likely_emergencies(
    diagnoses: list[dict[str, Any]], code_names: Mapping[str, str], has_complaint: bool
) -> list[str]:
    """Return the diseases, of `diagnoses` in descending probability, that call for urgent advice.

    One that ranks first always does, since an uncalibrated model may give it little probability.
    Without `has_complaint` the others reflect only how common they are, and do not count.
    """
    probabilities = {
        entry["disease"]: entry["probability"]
        for entry in diagnoses
        if is_emergency_disease(f"{entry['disease']} {code_names.get(entry['disease'], '')}")
    }
    is_first = bool(diagnoses) and diagnoses[0]["disease"] in probabilities
    is_likely = has_complaint and sum(probabilities.values()) >= MIN_EMERGENCY_PROBABILITY
    if not (is_first or is_likely):
        return []
    min_named_probability = max(probabilities.values()) / 2
    return [name for name, p in probabilities.items() if p >= min_named_probability]
