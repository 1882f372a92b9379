"""Find what is to be run: store a suite file, or look up the records that a manifest names."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

from ..core import FilePath, Json, user_code, values
from ..core.errors import invalid
from ..core.safe_text import flatten
from ..files.source import place
from ..gates import sampling
from ..providers.spec import Provider
from ..records.runs import PromptVersion
from ..repository import catalog
from ..repository.catalog import StoredSuite
from ..repository.database import MEMORY, Database
from ..suites.reading import MANIFEST_IDS, Purpose, holds_rows, is_manifest, name_of, read_file, read_suite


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


@dataclass(frozen=True)
class TableFlags:
    """What the command line says of a table that stands in place of a suite file."""

    template: str | None = None
    columns: Sequence[tuple[str, str]] = ()
    checks: Sequence[Json] = ()


def load_file(db: Database, path: FilePath, purpose: Purpose, flags: TableFlags | None = None) -> LoadedSuite:
    """A suite file, a manifest or a table."""
    file = user_code.relative(os.fspath(path) or ".")
    if holds_rows(file):
        return store_suite(db, table_suite(file, flags or TableFlags()), None, purpose)
    tree = read_file(file)
    if flags not in (None, TableFlags()):
        raise invalid("--template, --column and --check go with a table; in a suite file, write them in the file.")
    with place(file):
        if is_manifest(tree) and purpose.labelled:
            raise invalid("a manifest names no labelled outputs; give a table or a suite file.")
        if is_manifest(tree) and purpose.prompt is not None:
            raise invalid("a manifest names its own prompt; leave out --prompt.")
        return _manifest(db, tree) if is_manifest(tree) else store_suite(db, tree, file, purpose)


def table_suite(file: str, flags: TableFlags) -> Json:
    """The suite file that a table and its flags stand for."""
    cases = {"file": file, "columns": dict(flags.columns)}
    return {"name": name_of(file), "prompt": flags.template, "assertions": list(flags.checks), "cases": cases}


def load_stored(db: Database, suite_id: str, prompt_version_id: str, provider_id: str | None) -> LoadedSuite:
    suite, prompt = catalog.get_suite(db, suite_id), catalog.get_prompt_version(db, prompt_version_id)
    provider = catalog.get_provider(db, provider_id) if provider_id else None
    file = suite.settings.get("source", {}).get("file")
    if file and os.path.isfile(file) and _was_edited(suite, file, provider):
        raise invalid(f"{flatten(file)} has changed since this suite was stored; store it again with the sync command.")
    return LoadedSuite(suite, prompt, provider)


def _was_edited(stored: StoredSuite, file: str, provider: Provider | None) -> bool:
    """Whether the suite's file, or a table that it names, now has other cases or another policy."""
    with closing(Database(MEMORY)) as db:
        current = load_file(db, file, Purpose(provider, any_prompt=True)).suite
        if (current.policy and current.policy["id"]) != (stored.policy and stored.policy["id"]):
            return True
        pairs = zip_longest(catalog.read_cases(db, current.cases), catalog.read_cases(stored.db, stored.cases))
        return any(new != old for new, old in pairs)


def _manifest(db: Database, tree: Json) -> LoadedSuite:
    loaded = load_stored(db, *(values.label(tree.get(key), f"the manifest's '{key}'") for key in MANIFEST_IDS))
    if tree.get("sampling") is None:
        return loaded
    settings = loaded.suite.settings.copy()
    settings["sampling"] = sampling.check(tree["sampling"])
    return replace(loaded, suite=replace(loaded.suite, settings=settings))


def _home(cases: Any) -> str:
    """Where a suite with no file comes from: its table, or else the user's function that gave its cases."""
    table = cases.get("file") if isinstance(cases, Mapping) else cases
    if isinstance(table, (str, os.PathLike)):
        return user_code.relative(os.fspath(table))
    frame, ours = sys._getframe(), __name__.rsplit(".", 2)[0] + "."  # noqa: SLF001
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(ours):
        frame = frame.f_back
    file = frame.f_code.co_filename
    if not os.path.isfile(file):  # Such as a notebook's cell, whose name changes with each edit.
        return ""
    return f"{user_code.relative(file)}::{frame.f_code.co_name}"


def store_suite(db: Database, given: Mapping[str, Any], file: str | None, purpose: Purpose) -> LoadedSuite:
    """Check a suite that has the keys of a suite file, store what is new, and point its name at it."""
    suite = read_suite(given, partial(catalog.add_blob, db), file, purpose)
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
            catalog.add_policy(db, catalog.suite_id(suite.name), suite.policy) if suite.policy else None,
            {**suite.settings, "prompt_version_id": prompt.id, "home": file or _home(given["cases"])},
            suite.builder.assertions.functions,
        )
        catalog.point_suite(snapshot)
    return LoadedSuite(snapshot, prompt, suite.provider, suite.prompt_names, suite.builder.remarks)
