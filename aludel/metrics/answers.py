"""Tell whether an output gives an answer, as a reader would: by whole words, by value, and by its final statement.

Where a rule could fail a right answer, it gives way.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from unicodedata import category

from .numbers import is_number, numbers_in, solved, value_of
from .typography import fold, plain, without_emphasis

# Scripts that put no space between words, or that join particles to a word: Hebrew and Arabic; Thai, Lao and Tibetan;
# Burmese; Khmer; Chinese and Japanese; Korean.
_UNSPACED = (
    ("\u0590", "\u06ff"),
    ("\u0e00", "\u0fff"),
    ("\u1000", "\u109f"),
    ("\u1780", "\u17ff"),
    ("\u2e80", "\u9fff"),
    ("\uac00", "\ud7af"),
    ("\uf900", "\ufaff"),
    ("\uff66", "\uff9f"),
    ("\U00020000", "\U0003ffff"),
)
_SHORTEST_STEM = 4  # A word of this many letters may run on.
_SHORT_STATEMENT = 3  # Words. A longer one may be the start of an explanation.
_YES_OR_NO = ("yes", "no", "true", "false")

_CHOICE = r"\(?([A-Ja-j])\)?[.:]?"
_LETTER = (
    r"(?<![A-Za-z0-9\u00c0-\u024f'\u00b0_-])(?<![A-Za-z]\.)(?<![Nn]/)"
    r"([A-Ja-j])(?![A-Za-z0-9\u00c0-\u024f'+#_]|[.-][A-Za-z])"
)
_AFTER_A_CHOICE = r" +(?:is|was|and|or|because|since|seems|would|fits|matches)\b"

_OPENING = (
    r"(?i)\b(?:the|my|our|final|correct|right|best) (?:answer|(?<!the )(?:option|choice))"
    r"(?: to [^.\n]{1,60}?)? (?:is|would be|must be|should be)(?: \w+fore,?)?(?![\w']):?"
    r"|(?<!\bin )(?<!\bof )\banswer\"? ?[:=]|(?m:^(?:#+ )?(?:final )?answer$)|<answer>|\\boxed\{"
)
_NO_ANSWER = (
    r"(?i)(?:(?:quite|very|pretty|fairly|actually) )?(?:simple|clear|obvious|easy|straightforward|based|as follows"
    r"|below|above|(?:in)?correct|right|wrong|unclear|helpful|it depends|sure|of course)\b"
)
_REFUSES = r"(?i)(?:none|neither|unknown)\b|not (?!\w+[,;])"
_NEGATED = r"(?i)(?:\b(?:non|un|anti|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)-)$"  # What precedes another word.
_OTHER_WORD = r"(?i)(?:four|six|seven|eight|nine)\0(?:t?een|t?y)|\0less|n\0't"  # \0 is where the wanted text ends.
_ARITHMETIC = r"[\d\s.,$()]+(?:[-+*/x\u00d7\u00f7][\s$(]*\d[\d\s.,)]*)+="


def readable(output: str) -> str:
    """The output without its emphasis and typography."""
    return without_emphasis(plain(output))


def _without_list_numbers(text: str) -> str:
    unnumbered, count = re.subn(r"(?m)^ *\d{1,2}[.)] (?=\S)", "", text) if "\n" in text else (text, 0)
    return unnumbered if count > 1 else text


def gives(output: str, expected: str, ignore_case: bool, *, alone: bool = True) -> bool:
    """Whether the output gives the ``expected`` answer.

    A final statement counts only for an answer that stands ``alone``, and not for one of several that are all wanted.
    """
    text = readable(output)
    answer = without_emphasis(plain(solved(expected))).strip()
    if not answer:  # It is made of what a reading would take out.
        return fold(expected, ignore_case) in fold(output, ignore_case)
    if len(answer) <= 4 and not answer.isdecimal() and (choice := re.fullmatch(_CHOICE, answer)):
        return _gives_letter(text, choice[1], ignore_case, alone)
    amount = answer.lstrip("$€£¥").rstrip("%.")
    is_a_code = amount.isdecimal() and len(amount) > 1 and amount[0] == "0"  # 007 is not 7.
    if amount[-1:].isnumeric() and is_number(amount) and not is_a_code:
        statement = _final_statement(text, _states_a_number) if alone else None
        if statement is not None:
            return _has_number(statement, amount)
        if amount == answer.rstrip("."):
            return _has_number(_without_list_numbers(text), amount)
    elif alone and len(answer.split()) == 1:
        statement = _final_statement(text, lambda words: _states_a_word(words, answer))
        if statement is not None:
            return has_text(statement, answer.rstrip(".") or answer, ignore_case)
    return has_text(text, answer, ignore_case)


def labels_named(output: str, labels: Sequence[str]) -> list[str]:
    """The labels that the output names: in its final answer if it states one, and else anywhere."""
    text = readable(output)
    statement = _final_statement(text, lambda words: bool(_labels_in(words, labels)), keep_denials=True)
    return _labels_in(text if statement is None else statement, labels)


def _labels_in(text: str, labels: Sequence[str]) -> list[str]:
    """A longer label goes first and is then taken out, so that "not urgent" does not also name "urgent"."""
    named, rest = [], fold(text, True)
    for label in sorted(labels, key=len, reverse=True):
        if choice := re.fullmatch(_CHOICE, label):
            if choice[1].upper() in "".join(_letters(text)).upper():
                named.append(label)
            continue
        for spelling in dict.fromkeys(fold(plain(one), True) for one in (label, label.replace("_", " "))):
            if has_text(rest if spelling.startswith("not") else _without_denials(rest), spelling, False):
                named.append(label)
                rest = re.sub(r"\s+".join(map(re.escape, spelling.split())), " ", rest)
                break
    return named


def _without_denials(text: str) -> str:
    return re.sub(r"(?i)\bnot \S+", "", text)


def _final_statement(text: str, is_answer: Callable[[str], bool], keep_denials: bool = False) -> str | None:
    """What the last statement of an answer says, if there is one whose words ``is_answer`` accepts."""
    last_line = text.rstrip().rpartition("\n")[2].strip()
    if last_line.startswith("A:") and is_answer(last_line[2:].strip()):
        return last_line[2:]
    if last_line.startswith("####") and len(last_line.split()) <= 2 and is_answer(last_line[4:].strip()):
        return last_line[4:]
    lowered = text.lower()
    if not ("answer" in lowered or "boxed" in lowered or "option" in lowered or "choice" in lowered):
        return None
    for opening in reversed(list(re.finditer(_OPENING, text))):
        rest = text[opening.end() : opening.end() + 300]
        if opening[0].endswith("{"):
            return _boxed(rest)
        if re.match(r"\s*\n\s*1[.)] ", rest):  # A numbered list follows.
            continue
        sentence = re.split(r"[.!?](?:\s|$)|\n|</answer>|,? \(?(?:because|since)\b", rest.strip(), maxsplit=1)[0]
        if not is_answer(sentence):
            continue
        if arithmetic := re.match(_ARITHMETIC, sentence):
            return text[opening.end() :].lstrip()[arithmetic.end() :]
        if keep_denials:
            return sentence
        sentence = _without_denials(sentence)
        if yes_or_no := re.match(r"(?i)(?:yes|no|true|false)(?=[,;]\D*$)", sentence):
            return yes_or_no[0]
        if len(sentence.split()) <= _SHORT_STATEMENT:
            return sentence
        return _without_denials(text[opening.end() :])
    return None


def _boxed(rest: str) -> str:
    depth = 1
    for position, character in enumerate(rest):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if not depth:
            return rest[:position]
    return rest


def _states_a_number(words: str) -> bool:
    return next(numbers_in(words), None) is not None or re.match(_REFUSES, words) is not None


def _states_a_letter(words: str) -> bool:
    if re.match(r"(?i)(?:yes|no|true|false)[,;]", words):
        return False
    return bool(_letters(words)) or re.match(_REFUSES, words) is not None


def _states_a_word(words: str, answer: str) -> bool:
    """Not "The answer is simple", nor "Answer: Yes" where the answer wanted is in what follows."""
    if not words or (re.match(_NO_ANSWER, words) and not has_text(words, answer, True)):
        return False
    if answer.isalpha() and is_number(words):
        return False
    return answer.lower().rstrip(".") in _YES_OR_NO or not re.match(r"(?i)(?:yes|no|true|false)(?:$|[,;])", words)


def _has_number(text: str, written: str) -> bool:
    others = []
    for number in numbers_in(text):
        if number[0] == written:
            return True
        others.append(number)
    wanted = value_of(next(numbers_in(written)))
    return any(value_of(number) == wanted for number in others)


def _letters(text: str) -> list[str]:
    """The choices that a text names, in order. The words "a" and "I" are none."""
    named = []
    for found in re.finditer(_LETTER, text):
        letter, after = found[1], text[found.end() : found.end() + 20]
        is_word = letter in "AaIi" and re.match(r" +[A-Za-z]", after) and not re.match(_AFTER_A_CHOICE, after)
        before = text[max(0, found.start() - 8) : found.start()].rstrip(" ")
        if letter == "A" and (before[-1:].isalpha() or after[1:2].isupper()):  # The article would be "a" here.
            is_word = False
        if not is_word:
            named.append(letter)
    return named


def _gives_letter(text: str, letter: str, ignore_case: bool, alone: bool) -> bool:
    def named(words: str) -> str:
        return fold("".join(_letters(words)), ignore_case)

    wanted = fold(letter, ignore_case)
    if not alone:
        return wanted in named(text)
    statement = _final_statement(text, _states_a_letter)
    if statement is not None:
        return named(statement)[:1] == wanted and not re.match(r"\W*\w\W* or \W*\w\b", statement)
    if endorsed := re.findall(r"\b([A-J])\)? is (?:the )?(?:correct|right|best|answer)\b", text):
        return fold(endorsed[-1], ignore_case) == wanted
    return wanted in re.sub("(?i)abc(?:de?)?", "", named(text))  # To list the options is to choose none.


def has_text(text: str, wanted: str, ignore_case: bool) -> bool:
    """Whether ``wanted`` is in the text as words of its own, with its numbers as written or by their value."""
    text, wanted = fold(text, ignore_case), fold(wanted, ignore_case)
    if _has_words(text, wanted):
        return True
    return re.search(r"\d", wanted) is not None and _has_words(_by_value(text), _by_value(wanted))


def _by_value(text: str) -> str:
    """The text with each number in one spelling, between marks that keep it whole."""
    pieces, position = [], 0
    for number in numbers_in(text):
        value = value_of(number)
        digits = number[0]
        if value is not None and not re.match(r"0\d", digits):
            digits = f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
        pieces += [text[position : number.start()], f"\2{digits}\3"]
        position = number.end() + text.startswith(" ", number.end())  # "5 kg" is "5kg".
    return "".join([*pieces, text[position:]])


def _has_words(text: str, wanted: str) -> bool:
    wanted = " ".join(wanted.split())
    if " " in wanted:
        text = " ".join(text.split())
    start = text.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        if _starts_clear(text[max(0, start - 9) : start], wanted) and _ends_clear(wanted, text[end : end + 4]):
            return True
        start = text.find(wanted, start + 1)
    return False


def _starts_clear(before: str, wanted: str) -> bool:
    if wanted[0].isdecimal():
        return re.search(r"\d[.,/]?$|(?<![\w)])[-\u2212\u2013]$", before) is None
    if before.endswith("-") and re.search(_NEGATED, before):
        return False
    return not (before and _in_a_word(wanted[0]) and _in_a_word(before[-1]) and not before[-1].isdecimal())


def _ends_clear(wanted: str, after: str) -> bool:
    if wanted[-1].isdecimal():
        return re.match(r"[.,]?\d", after) is None
    if after[:1] in ("t", "e", "y", "l", "'") and after and re.search(_OTHER_WORD, f"{wanted[-5:]}\0{after}"):
        return False
    if not (after and _in_a_word(after[0]) and _in_a_word(wanted[-1])):
        return True
    stem = wanted[-_SHORTEST_STEM:]
    return len(stem) == _SHORTEST_STEM and all(map(_in_a_word, stem))


def _in_a_word(character: str) -> bool:
    if character.isascii():
        return character.isalnum() or character == "_"
    return category(character)[0] in "LMN" and not any(first <= character <= last for first, last in _UNSPACED)
