"""Take out of a text what a reader would not see as a difference."""

import json
import re
from typing import Literal
from unicodedata import normalize

# The scripts that put no spaces between words, as ranges for a character class.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u2fff\u3005-\u3007\u3040-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_PLAIN_FORMS = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f", '"'),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
    "\u2011": "-",
    **dict.fromkeys("\u00ad\u180e\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\ufeff", ""),
}
_ODD = f"[{''.join(_PLAIN_FORMS)}]"
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}

# A star between digits, or between spaces, multiplies. An underscore inside a word belongs to it.
_EMPHASIS = (
    r"(?=[`~*_])(?:`+|~~|(?<!\d)\*\*+|\*\*+(?!\d)|(?<!\w)\*(?=\S)|(?<=\S)\*(?!\w)"
    r"|(?<!\w)_{1,3}(?=[^\W_])|(?<=[^\W_])_{1,3}(?!\w))"
)
_JSON_ESCAPES = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+'
_PIECE = r"(?s).{1,500}(?:[^\w\x00-\x7f]|[\u1160-\u11ff]){0,30}"  # It ends after the marks of its last letter.


def normalised(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """The text in a Unicode form. It goes piece by piece, as ``normalize`` is quadratic in a run of combining marks."""
    if len(text) <= 500:
        return normalize(form, text)
    return "".join(normalize(form, piece) for piece in re.findall(_PIECE, text))


def comparable(text: str, ignore_case: bool) -> str:
    """The text in Unicode NFC, and casefolded if asked."""
    if text.isascii():
        return text.lower() if ignore_case else text
    text = normalised("NFC", text)
    return normalised("NFC", fold_case(text)) if ignore_case else text


def fold_case(text: str) -> str:
    """The text casefolded. As in ``re.IGNORECASE``, the Turkish dotted and dotless i both count as i."""
    return text.casefold().replace("i\u0307", "i").replace("\u0131", "i")


def plain(text: str, keep: str = "") -> str:
    """The text with plain quotes and spaces and no zero-width characters, except those that ``keep`` holds."""
    if text.isascii():
        return text
    return re.sub(_ODD, lambda odd: odd[0] if odd[0] in keep else _PLAIN_FORMS[odd[0]], text)


def unescaped(text: str) -> str:
    """The text with each JSON escape replaced by its character."""
    if "\\" not in text:
        return text
    return re.sub(_JSON_ESCAPES, lambda escapes: json.loads(f'"{escapes[0]}"'), text)


def as_seen(text: str) -> str:
    """The text without odd quotes and spaces, full-width forms, and Markdown's marks for emphasis and code."""
    if not text.isascii():
        text = plain(text).translate(_HALF_WIDTH)
    if "*" in text or "_" in text or "`" in text or "~~" in text:
        return re.sub(_EMPHASIS, "", text.replace("\\_", "_"))
    return text
