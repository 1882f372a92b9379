"""Split a text into words, numbers and symbols: one pattern, then passes from list to list."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal
from unicodedata import category

from ...core import decimals
from ...core.errors import NotMeasured
from ..typography import UNSPACED, as_seen, normalised, unescaped
from . import numerals, vocabulary

MAX_CHARACTERS = 2**20

# A "mark" is punctuation, a "stop" ends a sentence, and a "suffix" is the digits of a word, as in CO2.
Kind = Literal["word", "number", "suffix", "symbol", "mark", "stop", "line"]


@dataclass(slots=True)
class Token:
    """Tokens are cached and shared, so none is ever changed."""

    kind: Kind
    text: str  # As it is written, but without accents.
    key: str  # Two tokens with one key mean the same.
    glued: bool  # No space comes before it.

    def with_key(self, key: str) -> Token:
        return Token(self.kind, self.text, key, self.glued)


Tokens = Sequence[Token]
EDGE = Token("line", "", "", False)  # What stands before the first token and after the last.

_JOINING = vocabulary.WITH_PREFIXES + vocabulary.WITH_SUFFIXES
_LETTER = rf"[^\W\d_{UNSPACED}{_JOINING}{numerals.RAISED}{numerals.VULGAR}]"
_VOWEL_SIGN = r"(?![\d\u0964\u0965])[\u0900-\u0dff]"  # Indian scripts have them, and \w leaves them out.
_CITATION = r"(?:(?<=[^\s:=\[])|(?<=[^\s:=]\ )(?<!\bis\ ))\[\^?\d{1,3}(?:,\ ?\d{1,3}){0,9}\^?\]"
_CONTRACTION = r"(?:'(?i:s|t|d|m|ll|re|ve)\b)?"
_ASCII_WORD = rf"[A-Za-z]+{_CONTRACTION}"
_WORD = rf"{_LETTER}+(?:{_VOWEL_SIGN}{_LETTER}*)*{_CONTRACTION}|[{_JOINING}]+|[{UNSPACED}]"
_FOREIGN_LETTER = r"[^\x00-\x7f\u2000-\u206f](?<=\w|[^\x00-\u058f])"  # Or what may be a part of a word.
_NOT_A_WORD = rf"""
    (?P<number> (?-x:{numerals.PATTERN}) )
  | (?P<line> \n\s* )
  | (?P<stop> [.!?] (?=["')\]]{{0,3}}(?:\s|$)) )
  | (?P<symbol> (?![,()=+$"'-])                                                    # The commonest marks are none.
      (?: (?:{"|".join(map(re.escape, vocabulary.LATEX))})(?![a-z]) | [{numerals.RAISED}]+
        | (?<=[^\W\d_]) \^ (?:\{{-?\d+\}}|-?\d+)                                    # m^2
        | (?<=\d) [:/] (?=\d) | (?<=\d\ ) / (?=\ \d)
        | {_CITATION} ) )
  | (?P<mark> \\(?:text|math)[a-z]{{0,4}}(?={{) | \\left | \\right | \S )"""
_SAME_AS = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2212", "-")
    | {"\u3002": ". ", "\uff01": "! ", "\uff1f": "? ", "\u0964": ". ", "\u3001": ", ", "\u30fb": " "}
    | {"\u0131": "i"}  # The dotless i of Turkish, whose capital is I.
    | {chr(0x2080 + digit): str(digit) for digit in range(10)}  # Subscripts.
    | {"\u066b": ".", "\u066c": ",", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D"}
)
_ACCENTS = r"(?<![\u0400-\u04ff])[\u0300-\u036f]+|[\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]+"  # Cyrillic keeps its й.
_NUMBER_WORDS = {*vocabulary.CARDINALS, *vocabulary.ORDINALS, *vocabulary.SCALES}
_MONTHS = {*vocabulary.MONTHS, *vocabulary.SHORT_MONTHS}
_END_IN_A_DOT = {*vocabulary.ABBREVIATIONS, *vocabulary.SHORT_MONTHS}
_AFTER_A_WORD_OR_NUMBER = {"-", *vocabulary.ORDINAL_ENDINGS, *vocabulary.SHORT_SCALES}
_MARKDOWN = frozenset("*_`~")
_SIGNS = {*vocabulary.SIGNS, "-"}
_BEFORE_DIGITS = {*vocabulary.CURRENCIES, *_SIGNS}
_READ_IN_CONTEXT = {*_NUMBER_WORDS, *_MONTHS, ".", "-", "cent"}


def at(tokens: Tokens, position: int) -> Token:
    return tokens[position] if 0 <= position < len(tokens) else EDGE


def is_term(token: Token) -> bool:
    return token.kind in ("word", "number")


def has_spaced_script(token: Token) -> bool:
    """Whether this is a word of a script in which nothing else stands right beside a word, such as Latin."""
    return token.kind == "word" and "" < token.text < "\u0590"


def tokenise(text: str) -> list[Token]:
    return apply_passes(scan(clean(text)))


def clean(text: str) -> str:
    """The text without escapes, accents and Markdown's marks."""
    if len(text) > MAX_CHARACTERS:
        raise NotMeasured("resource_limit", f"The text is over the limit of {MAX_CHARACTERS:,} characters for words")
    if '":' in text or text.startswith(('"', '["')):
        text = unescaped(text)
    if text.isascii() and not ("*" in text or "_" in text or "`" in text or "~~" in text):
        return text.strip()
    # No rule looks past a space, and most words need none of them.
    parts = [part if part.isascii() and _MARKDOWN.isdisjoint(part) else _clean_part(part) for part in text.split(" ")]
    return " ".join(parts).strip()


def _clean_part(text: str) -> str:
    if not text.isascii():
        text = normalised("NFC", re.sub(_ACCENTS, "", normalised("NFD", text))).translate(_SAME_AS)
    return as_seen(text)


def scan(text: str) -> list[Token]:
    """The tokens of a cleaned text, each without regard to its neighbours."""
    if text.isascii() and text.replace(" ", "").isalpha():
        return list(map(_make_word, text.split()))
    tokens: list[Token] = []
    glued = False
    for found in _compile_pattern(text.isascii() or not re.search(_FOREIGN_LETTER, text)).finditer(text):
        kind = found.lastgroup
        assert kind
        if kind == "words":
            tokens += map(_make_word, found[kind].split())
        else:
            tokens.append(_make_token(kind, found[kind], glued and not found[2]))
        glued = kind != "line"
    return tokens


@cache
def _compile_pattern(has_only_ascii_letters: bool) -> re.Pattern[str]:
    """The token pattern. It takes a run of plain words at once, and other scripts only if needed, as they are slow."""
    word = _ASCII_WORD if has_only_ascii_letters else _WORD
    words = r"(?:\ [A-Za-z]+){1,99}(?=[ ,.])"
    return re.compile(rf"(?x) (?P<words>{words}) | ([^\S\n]*) (?: (?P<word>{word}) | {_NOT_A_WORD} )")


def apply_passes(tokens: list[Token]) -> list[Token]:
    """Join and mend the tokens that depend on their neighbours. A pass is skipped if no token can start it."""
    kinds, keys = {token.kind for token in tokens}, {token.key for token in tokens}
    has_digits = "number" in kinds
    if not has_digits and keys.isdisjoint(_READ_IN_CONTEXT):
        return tokens
    if has_digits and "line" in kinds:
        tokens = _drop_list_numbers(tokens)
    tokens = _mend_in_context(tokens)
    has_short_scales = not (keys.isdisjoint(vocabulary.CURRENCIES) or keys.isdisjoint(vocabulary.SHORT_SCALES))
    has_number_words = has_short_scales or not keys.isdisjoint(_NUMBER_WORDS)
    if has_number_words:
        tokens = _join_number_words(tokens)
    if (has_digits or has_number_words) and not keys.isdisjoint(_BEFORE_DIGITS):
        tokens = _attach_signs_and_units(tokens)
    if not keys.isdisjoint(_MONTHS):
        tokens = _put_days_first(tokens)
    return tokens


@lru_cache(maxsize=16384)
def _make_word(text: str) -> Token:
    """The token of a plain ASCII word that follows a space."""
    key = text.lower()
    return Token("word", text, vocabulary.SYNONYMS.get(key, key), False)


@lru_cache(maxsize=4096)
def _make_token(kind: Kind, text: str, glued: bool) -> Token:
    if kind == "number":
        return Token(kind, text, numerals.key_of(text), glued)
    if kind == "word":
        text = normalised("NFKC", text).replace("'", "")
    elif kind == "symbol" and re.fullmatch(rf"[{numerals.RAISED}]+|\^[-{{}}\d]+", text):
        return Token(kind, text, "^" + normalised("NFKC", text).strip("^{}"), glued)
    elif text == "&":
        kind = "word"
    elif kind == "mark" and text not in "`~|" and (text in "%#@*" or category(text[0])[0] == "S"):
        kind = "symbol"
    key = text.casefold().strip()
    return Token(kind, text, vocabulary.SYNONYMS.get(key) or vocabulary.LATEX.get(key, key), glued)


def _drop_list_numbers(tokens: list[Token]) -> list[Token]:
    """Leave out the "1." and "2)" that open lines, if there are several."""
    numbered, before = set(), EDGE
    for start, number in enumerate(tokens):
        opens_a_line = before.kind == "line" and number.text.isdecimal() and len(number.text) <= 2
        if opens_a_line and at(tokens, start + 1).text in (".", ")") and at(tokens, start + 2).kind != "line":
            numbered |= {start, start + 1}
        before = number
    if len(numbered) <= 2:
        return tokens
    return [token for position, token in enumerate(tokens) if position not in numbered]


def _mend_in_context(tokens: list[Token]) -> list[Token]:
    """Mend the tokens whose meaning depends on the one before."""
    mended = [EDGE]
    for position, token in enumerate(tokens):
        if token.key == "cent" and mended[-1].key == "per":
            token = Token("word", "percent", "%", mended.pop().glued)
        elif token.text == "." and has_spaced_script(mended[-1]):
            if len(mended[-1].text) == 1 or mended[-1].key in _END_IN_A_DOT:
                token = Token("mark", ".", ".", token.glued)
        elif token.glued and (token.kind == "number" or token.key in _AFTER_A_WORD_OR_NUMBER):
            token = _mend_glued(token, mended, at(tokens, position + 1))
        mended.append(token)
    return mended[1:]


def _mend_glued(token: Token, earlier: Tokens, following: Token) -> Token:
    """A token that touches the one before it, as it is to be read there."""
    before = earlier[-1]
    if token.kind == "number":
        word = earlier[-2] if before.text == "_" else before
        if has_spaced_script(word) and word.key not in vocabulary.BEFORE_A_NUMBER:
            return Token("suffix", token.text, token.key, True)
    elif token.text == "-":
        if before.text.isupper() and len(before.text) <= 2 and not (following.glued and is_term(following)):
            return Token("symbol", "-", "-", True)  # A grade or a blood group.
    elif before.kind == "number":
        if token.key in vocabulary.ORDINAL_ENDINGS:
            return Token(token.kind, "th", "th", True)
        if earlier[-2].text in vocabulary.CURRENCIES:
            return token.with_key(vocabulary.SHORT_SCALES[token.key])
    return token


def _join_number_words(tokens: list[Token]) -> list[Token]:
    """Make one token of "twenty-three" and of "5 million". "First", and "one" as a pronoun, stay words."""
    whole: list[Token] = []
    position = 0
    while position < len(tokens):
        token, end = tokens[position], position + 1
        if token.kind != "number" and token.key not in _NUMBER_WORDS:
            whole.append(token)
            position = end
            continue
        if token.kind == "number" and at(tokens, end).key in vocabulary.SCALES:
            token, end = _read_scaled_number(tokens, position)
        elif token.key in vocabulary.CARDINALS or token.key in vocabulary.ORDINALS:
            token, end = _read_spelt_number(tokens, position)
        whole.append(token)
        if tokens[end - 1].key in vocabulary.ORDINALS:
            whole.append(Token("word", "th", "th", True))
        position = end
    return whole


def _read_scaled_number(tokens: Tokens, start: int) -> tuple[Token, int]:
    number, end = tokens[start], start + 1
    value = numerals.value_of(number.key)
    if value is None:
        return number, end
    while end - start < 3 and at(tokens, end).key in vocabulary.SCALES:
        value, end = value.scaleb(vocabulary.SCALES[tokens[end].key], decimals.CONTEXT), end + 1
    return number.with_key(numerals.spelling(value)), end


def _read_spelt_number(tokens: Tokens, start: int) -> tuple[Token, int]:
    total = group = 0  # The group is the part since the last "thousand" or "million".
    room, end = 1000, start  # A further word must be worth less than the room: none may follow "three".
    for position in range(start, min(start + 40, len(tokens))):
        key, follows_a_scale = tokens[position].key, room == 100
        value = vocabulary.CARDINALS.get(key, vocabulary.ORDINALS.get(key))
        if value is not None and value < room:
            group, room = group + value, 10 if value >= 20 else 0
        elif key == "hundred" and 0 < group < 100:
            group, room = group * 100, 100
        elif key in vocabulary.SCALES and key != "hundred" and group:
            total, group, room = total + group * 10 ** vocabulary.SCALES[key], 0, 100
        elif position == end and (key == "-" or (follows_a_scale and key in ("and", ","))):
            continue
        else:
            break
        end = position + 1
        if key in vocabulary.ORDINALS:
            break
    first = tokens[start]
    is_a_pronoun = (first.key, end) == ("one", start + 1) and (
        at(tokens, end).key in ("of", "another") or at(tokens, start - 1).key in vocabulary.BEFORE_THE_PRONOUN_ONE
    )
    is_a_word = is_a_pronoun or tokens[end - 1].key in vocabulary.ORDINALS
    return Token("word" if is_a_word else "number", first.text, str(total + group), first.glued), end


def _attach_signs_and_units(tokens: list[Token]) -> list[Token]:
    """Put a sign into its number, and a currency after it, so that "$5" is "5 dollars"."""
    done = [EDGE] * 3
    for token in tokens:
        if token.kind != "number":
            done.append(token)
            continue
        currency: list[Token] = []
        for _ in range(3):  # In any order, as in -\$5 and $-5.
            last = done[-1]
            if last.text in vocabulary.CURRENCIES and done[-2].kind != "number" and not currency:
                currency.append(Token(last.kind, last.text, last.key, True))
            elif last.key in _SIGNS and _is_a_sign(done[-2], last, token):
                token = token.with_key(token.key[1:] if token.key[0] == "-" else f"-{token.key}")
            elif last.text != "\\" or not currency:
                break
            token = Token("number", token.text, token.key, done.pop().glued)
        done += [token, *currency]
    return done[3:]


def _is_a_sign(before: Token, sign: Token, number: Token) -> bool:
    """Whether a token makes the number negative. A dash does not where it joins, as in "3-5" and "COVID-19"."""
    ends_a_value = before.kind in ("number", "suffix") or before.text in (")", "]", "%", "-", *vocabulary.CURRENCIES)
    if sign.key in vocabulary.SIGNS:
        return not ends_a_value and before.key != "or"
    if not number.glued or number.text.isalpha():
        return False
    if before.text in vocabulary.CURRENCIES and not before.glued:
        return True
    return not (sign.glued and (ends_a_value or has_spaced_script(before)))


def _put_days_first(tokens: list[Token]) -> list[Token]:
    """Write "Sept. 23rd" and "23rd of September" as "23 September"."""
    done: list[Token] = []
    position = 0
    while position < len(tokens):
        token, position = tokens[position], position + 1
        month = vocabulary.SHORT_MONTHS.get(token.key, token.key)
        if month in _MONTHS:
            day = len(done) - 1 - (at(done, len(done) - 1).key == "of")
            day -= at(done, day).key == "th"
            position += month != token.key and at(tokens, position).text == "."
            if _is_a_day(at(done, day)):
                del done[day + 1 :]
            elif _is_a_day(at(tokens, position)):
                done.append(tokens[position])
                position += 2 if at(tokens, position + 1).key == "th" else 1
            elif at(tokens, position).kind != "number":  # Jan may be a name.
                month = token.key
            token = token.with_key(month)
        done.append(token)
    return done


def _is_a_day(token: Token) -> bool:
    return is_term(token) and len(token.key) <= 2 and token.key.isdecimal() and 1 <= int(token.key) <= 31


def words(text: str) -> list[str]:
    """The keys of the words and numbers. What has no space in it, such as doc_1, faq.md or C++, is one word."""
    found: list[str] = []
    before, joiner = EDGE, ""
    for token in tokenise(text):
        is_glued = token.glued and before is not EDGE
        if is_glued and not joiner and token.text in ("_", ".", "-", "/", ":"):
            joiner = token.text
            continue
        if token.kind not in ("word", "number", "suffix") and not (is_glued and token.text in ("+", "#")):
            token = EDGE
        elif is_glued and (token.kind != "word" or has_spaced_script(token)):
            between_words = before.kind == token.kind == "word"
            found[-1] += token.key if between_words else joiner + token.key
        else:
            found.append(token.key)
        before = token if token.kind != "word" or has_spaced_script(token) else EDGE
        joiner = ""
    return found
