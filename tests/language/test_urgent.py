import pytest

from askdx.language.urgent import NOT_SIGNS, phrases_of, urgent_signs
from askdx.language.word_lists import sections
from tests.helpers import lines_run

SUICIDE = "thoughts of suicide or self-harm"


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("no fever, chest pain", "chest pain"),
        ("no fever and chest pain", "chest pain"),
        ("no appetite, chest pain, cold or flu?", "chest pain"),
        ("my chest really hurts. Chest pain!", "chest pain"),
        ("I can't walk without chest pain", "chest pain"),
        ("I have never had chest pain like this", "chest pain"),
        ("can’t breathe", "trouble breathing"),
        ("the baby is not breathing", "trouble breathing"),
        ("he isn't breathing", "trouble breathing"),
        ("I don't want to live any more", SUICIDE),
        ("I do not want to live", SUICIDE),
        ("I no longer want to live", SUICIDE),
        ("I want to hurt myself", SUICIDE),
        ("she talks about killing herself", SUICIDE),
        ("I can't stop thinking about suicide", SUICIDE),
        ("one side of her face is drooping", "signs of stroke"),
        ("he will not wake up", "loss of consciousness"),
        ("threw up some blood", "vomiting blood"),
        ("the bleeding will not stop", "severe bleeding"),
        ("the worst headache of my life", "sudden severe headache"),
        ("her lips look a bit blue", "blue lips"),
        ("I took too many of my pills", "poisoning or overdose"),
        ("不发烧，胸口很疼", "胸痛"),
        ("我不想活了", "自杀或自伤念头"),
        ("孩子喘不过气", "呼吸困难"),
        ("температуры нет, боли в груди", "боль в груди"),
        ("нет сил и задыхаюсь", "затруднённое дыхание"),
        ("я больше не хочу жить", "мысли о самоубийстве"),
        ("она потеряла сознание", "потеря сознания"),
    ],
)
def test_warns(text, sign):
    assert urgent_signs(text) == [sign]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "no chest pain",
        "no fever or chest pain",
        "denies chest pain, shortness of breath",
        "my chest doesn't hurt",
        "I am not suicidal",
        "a runny nose and a sore throat after food poisoning",
        "I can't breathe through my nose",
        "my knee is killing me",
        "I hurt myself playing football, a stabbing pain in my knee",
        "головная боль и ком в горле",
        "没有胸痛和呼吸困难",
        "боли в груди нет",
        "нет кашля и одышки",
        "нос не дышит",
        "no chest pain so far",
        "no fever, chest pain or shortness of breath",
        "I have never had a seizure",
        "chest pain? no",
        "у ребенка нет одышки",
        "无胸痛胸闷",
        "a stiff neck, no fever",
        "my son is limping",
        "I took 2 paracetamol",
        "I took 20 mg tablets",
        "I ate and took my pills",
        "my son took his medicine",
        "吃了两片感冒药",
        "吃了一盒感冒药没好",
        "выпил 2 таблетки",
    ],
)
def test_does_not_warn(text):
    assert urgent_signs(text) == []


def each(phrasings):
    return [(text, sign) for sign, texts in phrasings.items() for text in texts]


NOT_DENIED = {
    SUICIDE: [
        "I've never felt so suicidal",
        "trying not to kill myself",
        "can't say I'm not suicidal",
    ],
    "trouble breathing": [
        "I have never been so short of breath",
        "I haven't been this breathless in years",
        "no fever, shortness of breath is getting worse, or so it feels",
    ],
    "chest pain": [
        "I have never had so much chest pain",
        "no my chest hurts",
        "no chest is tight",
        "no chest pain unless I walk",
        "no fever, chest pain for 2 or 3 days",
        "no fever, chest pain/pressure",
        "I didn't sleep, chest pain or pressure",
        "the chest pain has gone",
    ],
    "coughing up blood": ["never coughed up so much blood"],
    "confusion": ["I've never been so confused", "I've never been more confused"],
    "боль в груди": [
        "никогда так не болело в груди",
        "температуры нет болит в груди",
        "кашля нет боль в груди",
        "рвоты нет боли в груди",
        "нет кашля, боли в области груди",
    ],
    "затруднённое дыхание": ["температуры нет задыхаюсь", "кашля нет одышка", "нет задыхаюсь"],
    "рвота кровью": ["нет кашля, рвота с кровью"],
    "胸痛": ["没有发烧胸口疼", "胸口从没这么疼过", "没有咳嗽，胸痛和头晕"],
}
WORDINGS = {
    SUICIDE: ["I cut my wrists"],
    "poisoning or overdose": [
        "I took 30 paracetamol",
        "I swallowed 40 tablets of tylenol",
        "my son ate my blood pressure pills",
        "my toddler swallowed grandma’s tablets",
        "he drank some drain cleaner",
        "I swallowed a load of my mum's sleeping tablets",
    ],
    "中毒或服药过量": [
        "吃了一整瓶安眠药",
        "吃了很多安眠药",
        "吃了50片安眠药",
        "吞了一瓶药",
        "安眠药吃了三十多片",
    ],
    "отравление или передозировка": ["выпил упаковку снотворного", "приняла 30 таблеток"],
    "signs of stroke": ["I can't feel my left side", "half of my body is numb"],
    "中风迹象": ["半边身子动不了", "左边身体不能动", "右手突然抬不起来"],
    "признаки инсульта": ["не могу пошевелить рукой"],
    "胸痛": ["胸部剧痛", "胸口像压了块石头", "胸口一直痛"],
    "потеря сознания": ["не приходит в себя"],
    "口唇发绀": ["宝宝脸色发青"],
    "a rash that does not fade": ["a rash that doesn't fade"],
    "fever with a stiff neck": ["a high temperature and my neck is stiff"],
    "a limp child": ["my baby is limp"],
}


@pytest.mark.parametrize(("text", "sign"), each(NOT_DENIED))
def test_only_a_plain_negator_denies_a_sign(text, sign):
    assert sign in urgent_signs(text)


@pytest.mark.parametrize(("text", "sign"), each(WORDINGS))
def test_lay_wordings_warn(text, sign):
    assert urgent_signs(text) == [sign]


@pytest.mark.parametrize("piece", ["no chest pain, ", "нет одышки ", "took 30 ", "吃", "胸口一直"])
def test_work_is_linear(piece):
    assert lines_run(urgent_signs, piece * 1000) < 12 * lines_run(urgent_signs, piece * 100)


def test_confirmed_names_count_whatever_the_text_denies():
    confirmed = ["Cough", "Hemoptysis", "Twitch", "口周发青", "Sharp chest pain"]
    assert urgent_signs("no", confirmed) == [
        "coughing up blood",
        "seizure",
        "口唇发绀",
        "chest pain",
    ]


def test_every_listed_phrasing_warns():
    for heading, items in sections("urgent").items():
        for item in items if heading not in NOT_SIGNS else ():
            for phrase in phrases_of(item):
                assert urgent_signs(phrase), phrase
