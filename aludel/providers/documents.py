"""Read the files that go with a case."""

import os

from ..core import FilePath
from ..core.calls import Document
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote

MAX_BYTES = 32 * 2**20
TEXT, PDF = "text/plain", "application/pdf"
_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"%PDF-": PDF}


def read_document(path: FilePath) -> Document:
    name = os.path.basename(path)
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "not a path")
        message = f"cannot read the document {quote(os.fspath(path)[-80:])} ({cause}); check its path."
        raise AludelError("file_unreadable", message) from None
    if len(data) > MAX_BYTES:
        raise invalid(f"the document {quote(name)} is over the limit of {MAX_BYTES >> 20} MiB; use a smaller one.")
    for signature, media_type in _SIGNATURES.items():
        if data.startswith(signature):
            return Document(name, media_type, data)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid(f"the document {quote(name)} is not UTF-8 text, PNG, JPEG or PDF; convert it.") from None
    return Document(name, TEXT, text.replace("\r\n", "\n").encode())  # A Windows checkout makes the same request.
