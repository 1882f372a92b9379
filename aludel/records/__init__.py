"""The shapes of the data. What is stored or returned as JSON is a ``TypedDict``; the rest are frozen dataclasses."""

import os
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]  # For what has no fixed keys: assertions, users' metadata and vendors' bodies.
Assertion = Mapping[str, Any]
FilePath = str | os.PathLike[str]
