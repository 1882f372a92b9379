"""A suite that is held in memory, for tests of single cases. It needs no database."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from ..core.errors import invalid
from ..files.source import place
from ..metrics.judges.access import Judges
from ..providers.digests import digest, dumps
from ..providers.redaction import refuse_keys
from ..providers.spec import Provider
from ..records.cases import StoredCase
from ..records.runs import new_prompt_version
from ..runner.options import Options
from ..runner.selection import select
from ..runner.setup import Setup, set_up
from ..suites.reading import LoadOptions, is_manifest, read_suite


class MemorySuite:
    """``given`` has the keys of a suite file, and ``cases`` are those of its cases that the options select."""

    def __init__(self, given: Mapping[str, Any], file: str | None, load_options: LoadOptions, options: Options) -> None:
        self.blobs: dict[str, bytes] = {}
        with place(file) if file else nullcontext():
            if is_manifest(given):
                raise invalid("a manifest names a stored suite; test it with assert_suite, or give the suite file.")
            self.definition = suite = read_suite(given, self._keep, file, load_options)
            # Through JSON, so that an app gets the same plain values as in a stored run.
            self.all_cases = [StoredCase.from_json(json.loads(dumps(case.to_json()))) for case in suite.cases]
            refuse_keys(suite.prompt.texts, suite.builder.keys, "The prompt")
        self.name, self._prompt, self._root = suite.name, new_prompt_version(*suite.prompt), os.getcwd()
        self.cases = list(select(lambda: self.all_cases, options)[0])
        for remark in suite.builder.remarks:
            print(remark, file=sys.stderr)

    def _keep(self, data: bytes) -> str:
        self.blobs[digest(data, 64)] = data
        return digest(data, 64)

    def place_of(self, case: StoredCase) -> tuple[int, int]:
        """A case's position among all, and their number."""
        return [one.id for one in self.all_cases].index(case.id), len(self.all_cases)

    def set_up(self, options: Options) -> Setup:
        suite = self.definition
        functions = suite.builder.assertions.functions
        return set_up(self.name, suite.settings, self._prompt, suite.provider, functions, options, self._root)

    def stored_provider(self, provider_id: str) -> Provider:
        """One of the suite's own providers, or else one in the default database."""
        suite = self.definition
        own = [suite.provider, suite.judge, *(Provider(**one) for one in suite.settings["providers"].values())]
        found = next((one for one in own if one and one.id == provider_id), None)
        return found or Judges().stored_provider(provider_id)
