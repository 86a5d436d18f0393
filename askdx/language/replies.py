"""What a typed line means: a command, an answer, more text, or an answer and more text."""

import re
from typing import NamedTuple

from askdx.data.names import key_of
from askdx.data.tokenizer import HAN

_WORDS = {
    "yes": "yes/y/yeah/yea/yep/yup/sure/correct/definitely/absolutely/of course/i do/i have/i am"
    "/it does/it is/he does/she does/he has/she has/i think so/i guess so/i believe so/a little"
    "/a bit/a lot/slightly/somewhat/sometimes/kind of/kinda/sort of"
    "/да/д/ага/угу/есть/было/была/был/бывает/иногда/немного/немножко/чуть-чуть/слегка/конечно"
    "/是/有/对/嗯/会/有点/有点儿/有一点/一点/一点点/有些/有时/有时候/偶尔/没错",
    "no": "no/n/nope/nah/none/never/negative/not really/not at all/not yet/not now/not anymore"
    "/not any more/not much/no longer/nothing like that/i don't/i do not/i haven't/i have not"
    "/i'm not/i am not/it doesn't/it isn't/he doesn't/she doesn't/he hasn't/she hasn't"
    "/i don't think so/don't think so/i do not think so/i think not/probably not/definitely not"
    "/of course not/not that i know of/not that i've noticed/not that i noticed"
    "/нет/н/не/неа/нету/не было/не бывает/не особо/не замечал/не замечала/никогда/да нет/вряд ли"
    "/не думаю/不/不是/不会/否/没/没有/木有/无/从来没有",
    "unknown": "unsure/u/?/unknown/not sure/i'm not sure/i am not sure/not really sure/not too sure"
    "/not certain/maybe/perhaps/possibly/skip/idk/dunno/don't know/i don't know/i do not know"
    "/i don't really know/no idea/i have no idea/no clue/can't tell/i can't tell/can't say"
    "/hard to say/can't remember/i can't remember/i don't remember"
    "/не знаю/не помню/не уверен/не уверена/может быть/возможно/трудно сказать/сложно сказать"
    "/不知道/不太知道/不确定/不太确定/不清楚/不太清楚/说不准/说不好/不记得/没注意/可能",
    "undo": "undo/z/back/назад/отмена/отменить/撤销/返回",
    "quit": "quit/q/exit/stop/done/выход/выйти/стоп/退出/结束",
    # They change nothing in an answer.
    "aside": "thanks/thank you/please/sorry/really/actually/well/oh/um/hmm/bit/just/only/very"
    "/very much/at all/though/i think/i guess/honestly/to be honest/so far/doctor/quite"
    "/спасибо/вроде/вроде бы/кажется/наверное/пока/ну/я/у меня/такого/этого/точно/совсем/очень"
    "/啊/呀/哦/吧/呢/的/了/啦/哈/过/我/也/还/都/好像/应该/暂时/目前/谢谢",
}
MEANINGS = {
    word.replace("'", ""): meaning for meaning, words in _WORDS.items() for word in words.split("/")
}
COMMANDS = "undo", "quit"

# One phrase of _WORDS, the longest first. Only in Chinese may the next follow with no space.
_PHRASE = re.compile(
    "|".join(
        word if re.match(f"[{HAN}]", word) else rf"\b{re.escape(word)}\b"
        for word in sorted(MEANINGS, key=len, reverse=True)
    )
)
# Where an answer can end. A space is not enough: "no fever" does not answer "Any cough?".
_PAUSE = re.compile(
    r"[,.;:!，。；：！、—]|\s[-–]\s|\s(?=(?:and|but|и|но|а)\b)|(?=但|不过|可是|而且|就是|只是)",
    re.IGNORECASE,
)
# Answers that need no pause, as what follows cannot belong to them. "I have" and "не" do need one.
_OPENING = re.compile(
    r"(yes|yeah|yep|yup|nope|nah|да|ага|неа)\s|(有|是|是的|对)(?=还)"
    r"|(no|not really|not sure)\s(?=(?:just|only|i|it|he|she|my|his|her|the)\b)"
    r"|(нет|не знаю)\s(?=(?:только|я|болит|болят)\b)",
    re.IGNORECASE,
)


class Reply(NamedTuple):
    meaning: str | None  # an answer or a command
    text: str = ""


def _meaning(words: str) -> str | None:
    """What the words mean, if they are all phrases of _WORDS and these agree."""
    key = re.sub("['’]", "", key_of(words))
    if (meaning := MEANINGS.get(key.rstrip(".!?。 ") or key, "aside")) != "aside":
        return meaning
    if re.search(r"\w", _PHRASE.sub("", key)):
        return None
    meanings = {MEANINGS[phrase] for phrase in _PHRASE.findall(key)} - {"aside"}
    if "unknown" in meanings:  # "yes, maybe"
        meanings -= {"yes", "no"}
    return meanings.pop() if len(meanings) == 1 and meanings.isdisjoint(COMMANDS) else None


def read_reply(line: str) -> Reply:
    line = line.strip()
    if meaning := _meaning(line):
        return Reply(meaning)
    pause, opening = _PAUSE.search(line), _OPENING.match(line)
    cuts = [pause.span()] if pause else []
    cuts += [(opening.end(), opening.end())] if opening else []
    for end, start in cuts:
        meaning = _meaning(line[:end])
        if meaning and meaning not in COMMANDS:  # "back, and neck too" is a complaint
            return Reply(meaning, line[start:].strip())
    return Reply(None, line)
