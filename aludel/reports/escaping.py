"""Keep text as text in each format. A report may also be printed in a CI log, so commands are broken up too."""

import re

from ..core.safe_text import CI_COMMAND, UNPRINTABLE, flatten

_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"})
_MARKDOWN = r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\."


def _replace_controls(text: str) -> str:
    """Replace what a terminal or a parser would act on, but keep line breaks and tabs."""
    return re.sub(UNPRINTABLE, lambda m: m[0] if m[0] in "\n\t" else "\ufffd", text.replace("\r\n", "\n"))


def escape_plain(text: str) -> str:
    """Escape text for a format that has no escapes of its own, such as CSV."""
    return re.sub(CI_COMMAND, "## ", _replace_controls(text))


def escape_markup(text: object) -> str:
    """Escape text for XML and HTML, in elements and in quoted attributes."""
    return re.sub(CI_COMMAND, "#&#35;", _replace_controls(str(text)).translate(_MARKUP).replace("::", ":&#58;"))


def escape_markdown(text: object, limit: int = 1000) -> str:
    """Escape text for Markdown, after other text on a line: no formatting, link, image, HTML or mention survives."""
    escaped = re.sub(_MARKDOWN, r"\\\g<0>", flatten(text, limit))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")
