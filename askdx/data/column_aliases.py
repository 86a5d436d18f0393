"""The fields of each kind of table, and their usual headers, the likeliest first.

The kinds differ on purpose: "symptoms" is a list in a case, but prose in a post.
"""


def _either(names: str) -> list[str]:
    return names.split("|")


_COMPLAINT = _either(
    "text|self_repo|complaint|complaints|chief complaint|complaint text|patient text|description|"
    "主诉|文本|自述|描述|病情描述|症状描述|жалобы|жалоба|текст|описание"
)
_QUESTION = _either("question|ask|query|问题|提问|вопрос")

CASE_FIELDS = {
    "id": _either("id|pid|consult_id|idx|case id|patient id|编号|序号|номер|ид|№"),
    "disease": _either(
        "disease|diseases|disease name|disease_tag|diagnosis|prognosis|label|condition|疾病|"
        "疾病名称|诊断|病名|标签|диагноз|болезнь|заболевание|метка|code|icd|icd10|icd-10|код|"
        "код мкб|мкб|мкб-10"
    ),
    "text": _COMPLAINT + _QUESTION,
    "given": _either(
        "given|given symptoms|exp_sxs|explicit_inform_slots|explicit symptoms|自述症状|显性症状|"
        "названные симптомы"
    ),
    "asked": _either(
        "asked|asked symptoms|imp_sxs|implicit_inform_slots|implicit symptoms|问诊症状|隐性症状|"
        "уточнённые симптомы|уточненные симптомы"
    ),
    "symptoms": _either("symptoms|symptom|symptom list|症状|симптомы|симптом"),
}

# A post's text is these fields, in this order.
POST_FIELDS = {
    "title": _either("title|subject|标题|заголовок|тема"),
    "text": _COMPLAINT + _either("post|message|сообщение"),
    "symptoms": CASE_FIELDS["symptoms"],
    "body": _either("body|正文"),
    "content": _either("content|内容|содержание"),
    "question": _QUESTION,
    "answer": _either("answer|reply|response|回答|答案|回复|ответ"),
}

# What `prepare` reads.
RAW_FIELDS = {
    "question": _either(
        "question|questions|question text|question_text|ask|query|q|patient|complaint|description|"
        "问题|提问|问题描述|问题内容|病情描述|患者提问|问|患者|主诉|描述|"
        "вопрос|вопросы|текст вопроса|пациент|жалоба|жалобы|описание"
    ),
    "title": _either("title|subject|标题|问题标题|主题|заголовок|тема"),
    "answer": _either(
        "answer|answers|answer text|answer_text|reply|response|a|doctor|"
        "回答|答案|回复|医生回答|医生回复|解答|答|医生|ответ|ответы|ответ врача|текст ответа|врач"
    ),
    "disease": _either(
        "disease|diseases|diagnosis|disease_tag|disease name|condition|illness|label|"
        "疾病|疾病名称|诊断|病名|疾病标签|标签|диагноз|заболевание|болезнь|метка"
    ),
    "dialogue": _either(
        "dialogue|dialog|conversation|conversations|turns|utterances|messages|transcript|"
        "对话|对话内容|диалог|переписка"
    ),
    "id": _either("id|question_id|qid|dialogue_id|编号|序号|номер|№|идентификатор"),
}
