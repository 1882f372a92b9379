"""What every other folder builds on: replies, results, errors, templates and the loading of users' code."""

import os
from typing import Any

Json = dict[str, Any]  # For data with no fixed keys, such as users' metadata and vendors' bodies.
FilePath = str | os.PathLike[str]
