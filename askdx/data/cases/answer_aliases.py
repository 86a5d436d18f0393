"""The words for yes, no and unknown."""

from askdx.models.common.cases import NO, UNKNOWN, YES

_WORDS = {
    YES: "yes|y|true|1|+|✓|present|是|有|да|есть|истина",
    NO: "no|n|false|0|-|absent|否|不是|无|没有|нет|ложь",
    UNKNOWN: "unknown|unk|2|?|na|n/a|#n/a|nan|不知道|不确定|不详|未知|не знаю|неизвестно",
}
ANSWERS = {word: answer for answer, words in _WORDS.items() for word in words.split("|")}
# In a column for one symptom, 2 may as well be a grade or a code for yes.
MARKS = {word: answer for word, answer in ANSWERS.items() if word != "2"}
MARKS |= {"x": YES, "х": YES, "": UNKNOWN, "none": UNKNOWN}
