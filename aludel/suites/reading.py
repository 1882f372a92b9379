"""Load a manifest, or a suite file: check all of it, store what is new, and point the suite at it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ..errors import invalid
from ..files.source import place
from ..files.trees import read_tree
from ..gates import policy, sampling
from ..inputs import templates, user_code, values
from ..providers import spec
from ..providers.spec import Provider
from ..records import FilePath, Json, PromptVersion
from ..repository import catalog
from ..repository.catalog import Snapshot, Suite
from ..repository.database import Database
from .assertions import AssertionBuilder
from .case_sources import read_cases
from .cases import CaseBuilder

T = TypeVar("T")
MAX_CONCURRENCY = 1024
_KEYS = (
    "schema_version",
    "name",
    "prompt",
    "providers",
    "provider",
    "judge",
    "assertions",
    "cases",
    "sampling",
    "concurrency",
    "policy",
    "strict",
)
_MANIFEST_IDS = ("suite_id", "prompt_version_id", "provider_id")


class Target(NamedTuple):
    """A suite, with the prompt version and the provider that go with it unless others are chosen."""

    snapshot: Snapshot
    prompt: PromptVersion | None = None
    provider: Provider | None = None


def load_file(db: Database, path: FilePath) -> Target:
    file = user_code.relative(os.fspath(path) or ".")
    tree = read_tree(file)
    with place(file):
        is_manifest = not values.mapping(tree, "a suite file").keys().isdisjoint(_MANIFEST_IDS)
        if is_manifest:
            values.mapping(tree, "the manifest", ("schema_version", *_MANIFEST_IDS, "sampling"))
        else:
            values.mapping(tree, "the suite", _KEYS)
        if type(tree.get("schema_version")) is not int or tree["schema_version"] != 1:
            raise invalid(
                "the file needs 'schema_version' set to 1; a higher one needs a newer aludel.", tree, "schema_version"
            )
        if is_manifest:
            return _manifest(db, tree)
        return store_suite(db, {"name": os.path.splitext(os.path.basename(file))[0], **tree}, file, tree.lines)


def stored_target(db: Database, suite_id: str, prompt_version_id: str, provider_id: str | None) -> Target:
    snapshot, prompt = catalog.get_suite(db, suite_id), catalog.get_prompt_version(db, prompt_version_id)
    return Target(snapshot, prompt, catalog.get_provider(db, provider_id) if provider_id else None)


def _manifest(db: Database, tree: Json) -> Target:
    ids = [values.label(tree.get(key), f"the manifest's '{key}'") for key in _MANIFEST_IDS]
    chosen = {"sampling": sampling.check(tree["sampling"])} if tree.get("sampling") is not None else {}
    target = stored_target(db, *ids)
    return target._replace(snapshot=target.snapshot._replace(settings=target.snapshot.settings | chosen))


def store_suite(db: Database, given: Json, file: str | None = None, lines: Mapping[str, int] | None = None) -> Target:
    """Store a suite that has the keys of a suite file."""
    folder = os.path.dirname(file or "")

    def section(key: str, read: Callable[[Any], T], default: Any = None) -> T:
        with place(file, (lines or {}).get(key)):
            return read(default if given.get(key) is None else given[key])

    name = section("name", lambda value: values.label(value, "the suite's 'name'"))
    prompt_name, template, system = section("prompt", lambda value: _prompt(value, name), {})
    named = section("providers", lambda value: _providers(value, file), {})
    provider, judge = (
        section(key, lambda value: None if value is None else spec.parse(value, named, folder))
        for key in ("provider", "judge")
    )
    settings = {
        "folder": folder,
        "source": {"file": file, "line": (lines or {}).get("policy")},
        "providers": named,
        "judge": judge and spec.definition(judge),
        "sampling": section("sampling", sampling.check, {}),
        "concurrency": section("concurrency", check_concurrency),
        "strict": section("strict", lambda value: values.flag(value, "'strict'"), False),
    }
    definition = section("policy", lambda value: None if value is None else policy.check(value))
    assertions = section("assertions", lambda value: AssertionBuilder(value, folder, named))
    builder = CaseBuilder(lambda data: catalog.add_blob(db, data), assertions)
    cases = section("cases", lambda value: catalog.add_cases(db, read_cases(value, builder, (template, system), file)))
    if file and not cases.size:
        raise invalid("the suite has no cases; add one under 'cases'.")

    with db.write():
        prompt = catalog.add_prompt_version(db, prompt_name, template, system)
        for one in filter(None, [provider, judge, *(Provider(**definition) for definition in named.values())]):
            catalog.add_provider(db, one)
        suite = Suite(catalog.suite_id(name), name, prompt.prompt_id, db, assertions.functions)
        snapshot = Snapshot(
            suite,
            cases,
            definition and catalog.add_policy(db, suite.id, definition),
            {**settings, "prompt_version_id": prompt.id, "warnings": assertions.warnings},
        )
        catalog.point_suite(snapshot)
    return Target(snapshot, prompt, provider)


def check_concurrency(value: Any) -> int | None:
    return None if value is None else values.integer(value, "'concurrency'", 1, MAX_CONCURRENCY)


def _prompt(given: Any, suite_name: str) -> tuple[str, str, str | None]:
    if not isinstance(given, Mapping):
        given = {"template": given}
    values.mapping(given, "'prompt'", ("name", "system", "template"))
    return (
        values.label(given.get("name", suite_name), "the prompt's 'name'"),
        values.string(given.get("template", templates.DEFAULT_TEMPLATE), "the prompt's 'template'"),
        None if given.get("system") is None else values.string(given["system"], "the prompt's 'system'"),
    )


def _providers(given: Any, file: str | None) -> dict[str, Json]:
    named = {}
    for name, one in values.mapping(given, "'providers'").items():
        with place(file, getattr(given, "lines", {}).get(name)):
            named[name] = spec.definition(spec.parse(one, folder=os.path.dirname(file or ""), name=name))
    return named
