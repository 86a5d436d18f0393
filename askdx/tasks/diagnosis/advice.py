"""What is said wherever a diagnosis is shown."""

URGENT_ADVICE = (
    "What you describe can be a medical emergency. Seek urgent care now: call your local "
    "emergency number or go to an emergency department. Do not wait for this program."
)


def notice(diseases: int, simulated: bool, is_calibrated: bool) -> str:
    origin = " It was trained on simulated cases." if simulated else ""
    caveat = "" if is_calibrated else " Its probabilities are not calibrated."
    return (
        "This is research software, not medical advice. The model knows only its own list of "
        f"{diseases:,} diseases, and yours may not be among them.{origin}{caveat}"
    )
