"""Find what is to be run: store a suite file, or look up the records that a manifest names."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

from ..core import FilePath, Json, values
from ..core.errors import invalid
from ..core.safe_text import flatten
from ..files.source import place
from ..gates import sampling
from ..providers.spec import Provider
from ..records.runs import PromptVersion, suite_id
from ..repository import catalog
from ..repository.catalog import StoredSuite
from ..repository.database import MEMORY, Database
from ..suites.reading import MANIFEST_IDS, LoadOptions, is_manifest, read_suite
from ..suites.sources import TableFlags, origin_of, suite_at


@dataclass(frozen=True)
class LoadedSuite:
    """A suite, with the prompt version and the provider that go with it unless others are chosen."""

    suite: StoredSuite
    prompt: PromptVersion | None = None
    provider: Provider | None = None
    prompt_names: Sequence[str] = ()  # Those under the file's ``prompts``.
    remarks: Sequence[str] = ()  # What the user should be told about how the file was read.

    def print_remarks(self) -> None:
        for remark in self.remarks:
            print(remark, file=sys.stderr)


def load_file(db: Database, path: FilePath, load_options: LoadOptions, flags: TableFlags | None = None) -> LoadedSuite:
    """A suite file, a manifest or a table."""
    tree, file = suite_at(path, flags)
    with place(file) if file else nullcontext():
        if not is_manifest(tree):
            return store_suite(db, tree, file, load_options)
        if load_options.labelled:
            raise invalid("a manifest names no labelled outputs; give a table or a suite file.")
        if load_options.prompt is not None:
            raise invalid("a manifest names its own prompt; leave out --prompt.")
        return _manifest(db, tree)


def load_stored(db: Database, suite_key: str, prompt_version_id: str, provider_id: str | None) -> LoadedSuite:
    suite, prompt = catalog.get_suite(db, suite_key), catalog.get_prompt_version(db, prompt_version_id)
    provider = catalog.get_provider(db, provider_id) if provider_id else None
    file = suite.settings.get("source", {}).get("file")
    if file and os.path.isfile(file) and _was_edited(suite, file, provider):
        raise invalid(f"{flatten(file)} has changed since this suite was stored; store it again with the sync command.")
    return LoadedSuite(suite, prompt, provider)


def _was_edited(stored: StoredSuite, file: str, provider: Provider | None) -> bool:
    """Whether the suite's file, or a table that it names, now has other cases or another policy."""
    with closing(Database(MEMORY)) as db:
        current = load_file(db, file, LoadOptions(provider, any_prompt=True)).suite
        if (current.policy and current.policy["id"]) != (stored.policy and stored.policy["id"]):
            return True
        pairs = zip_longest(catalog.read_cases(db, current.cases), catalog.read_cases(stored.db, stored.cases))
        return any(new != old for new, old in pairs)


def _manifest(db: Database, tree: Json) -> LoadedSuite:
    loaded = load_stored(db, *(values.label(tree.get(key), f"the manifest's '{key}'") for key in MANIFEST_IDS))
    if tree.get("sampling") is None:
        return loaded
    settings = loaded.suite.settings.copy()
    settings["sampling"] = sampling.check(tree["sampling"]).to_json()
    return replace(loaded, suite=replace(loaded.suite, settings=settings))


def store_suite(db: Database, given: Mapping[str, Any], file: str | None, load_options: LoadOptions) -> LoadedSuite:
    """Check a suite that has the keys of a suite file, store what is new, and point its name at it."""
    suite = read_suite(given, partial(catalog.add_blob, db), file, load_options)
    cases = catalog.add_cases(db, suite.cases)
    named = [Provider(**definition) for definition in suite.settings["providers"].values()]
    with db.write():
        prompt = catalog.add_prompt_version(db, *suite.prompt)
        for provider in filter(None, [suite.provider, suite.judge, *named]):
            catalog.add_provider(db, provider)
        snapshot = StoredSuite(
            db,
            suite.name,
            prompt.prompt_id,
            cases,
            catalog.add_policy(db, suite_id(suite.name), suite.policy) if suite.policy else None,
            {**suite.settings, "prompt_version_id": prompt.id, "home": file or origin_of(given["cases"])},
            suite.builder.assertions.functions,
        )
        catalog.point_suite(snapshot)
    return LoadedSuite(snapshot, prompt, suite.provider, suite.prompt_names, suite.builder.remarks)
