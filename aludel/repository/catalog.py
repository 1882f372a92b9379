"""Prompts, providers, cases and suites. Ids come from names and content, so adding a thing twice changes nothing."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from ..core import Json
from ..core.errors import AludelError
from ..core.safe_text import quote, set_keys
from ..core.user_code import Function
from ..metrics.base import leaves
from ..providers.digests import digest, dumps
from ..providers.redaction import refuse_keys
from ..providers.spec import Provider, ProviderIdentity, definition, identity
from ..records import BATCH
from ..records.cases import StoredCase
from ..records.ids import load_all, now
from ..records.runs import PromptVersion, StoredPolicy, SuiteSettings, new_prompt_version, suite_id
from . import packing, writers
from .database import Database

PAGE_BYTES = 2**20

_PROMPT_COLUMNS = "id, prompt_id, name, version, definition, created_at"


class CaseSet(NamedTuple):
    """A stored list of cases, which never changes."""

    key: int
    size: int


@dataclass(frozen=True)
class StoredSuite:
    """What a suite's name pointed at, at one moment. ``functions`` are its callables from Python, by stored name."""

    db: Database
    name: str
    prompt_id: str
    cases: CaseSet
    policy: StoredPolicy | None
    settings: SuiteSettings
    functions: dict[str, Function] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return suite_id(self.name)


def find(db: Database, what: str, sql: str, key: object) -> Any:
    """The row for an id, or the error ``<what>_not_found``."""
    if rows := db.read(sql, str(key)):
        return rows[0]
    message = f"There is no {what.replace('_', ' ')} {quote(key)}; check the id, and that this is the right database."
    raise AludelError(f"{what}_not_found", message)


def add_prompt_version(db: Database, name: str, template: str, system: str | None) -> PromptVersion:
    refuse_keys([template, system], set_keys(), "The prompt")
    new = new_prompt_version(name, template, system)
    definition = dumps({"template": template, "system": system})
    with db.write() as connection:
        connection.execute(
            f"INSERT OR IGNORE INTO prompt_versions ({_PROMPT_COLUMNS})"
            " SELECT ?, ?, ?, count(*) + 1, ?, ? FROM prompt_versions WHERE prompt_id = ?",
            (new.id, new.prompt_id, name, definition, new.created_at, new.prompt_id),
        )
    return get_prompt_version(db, new.id)


def _prompt_version(row: Any) -> PromptVersion:
    version_id, prompt, name, version, definition, created_at = row
    return PromptVersion(version_id, prompt, name, version, **json.loads(definition), created_at=created_at)


def get_prompt_version(db: Database, version_id: str) -> PromptVersion:
    sql = f"SELECT {_PROMPT_COLUMNS} FROM prompt_versions WHERE id = ?"
    return _prompt_version(find(db, "prompt_version", sql, version_id))


def prompt_versions(db: Database, prompt: str | None = None) -> list[PromptVersion]:
    """Every version, oldest first, of the prompt with this name or id, or of all prompts."""
    sql = f"SELECT {_PROMPT_COLUMNS} FROM prompt_versions WHERE ? IS NULL OR ? IN (name, prompt_id)"
    versions = [_prompt_version(row) for row in db.read(f"{sql} ORDER BY name, version", prompt, prompt)]
    if prompt is not None and not versions:
        message = f"There is no prompt {quote(prompt)}; add a version of it first, or see the list command."
        raise AludelError("prompt_version_not_found", message)
    return versions


def add_provider(db: Database, provider: Provider) -> Provider:
    with db.write() as connection:
        row = provider.id, dumps(definition(provider)), now()
        connection.execute("INSERT OR IGNORE INTO providers (id, definition, created_at) VALUES (?, ?, ?)", row)
    return provider


def get_provider(db: Database, provider_id: str) -> Provider:
    return Provider(**json.loads(find(db, "provider", "SELECT definition FROM providers WHERE id = ?", provider_id)[0]))


def providers(db: Database) -> list[ProviderIdentity]:
    rows = db.read("SELECT id, definition FROM providers ORDER BY created_at")
    return [replace(identity(Provider(**json.loads(stored))), id=key) for key, stored in rows]


def add_blob(db: Database, data: bytes) -> str:
    key = digest(data, 64)
    with db.write() as connection:
        connection.execute("INSERT OR IGNORE INTO blobs (digest, data) VALUES (?, ?)", (key, data))
        writers.hold(db, key)
    return key


def get_blob(db: Database, key: str) -> bytes:
    return bytes(find(db, "document", "SELECT data FROM blobs WHERE digest = ?", key)[0])


def _requirements(case: StoredCase) -> object:
    """What a case needs of a provider, a prompt and a judge; ``None`` if that depends on its texts."""
    if case.messages or case.turns or case.documents or case.is_bare:
        return None
    keys = "type", "provider", "provider_id", "name", "times", "negate", "latency_ms"
    return case.variables.keys(), [list(map(leaf.keys.get, keys)) for leaf in leaves(case.assertions)]


def add_cases(db: Database, cases: Iterable[StoredCase]) -> CaseSet:
    """Store cases that stream in. They wait in a spool, so that the database is not locked while a file is parsed."""
    content, size, are_alike = sha256(), 0, True
    shared, stored = packing.Shared(None, []), {}
    with SpooledTemporaryFile(2**22) as spool:
        for case in cases:
            if not size:
                shared, needs = packing.Shared(case.file, case.assertions), _requirements(case)
                content.update(dumps(stored := shared.to_json()).encode())
            are_alike = are_alike and needs is not None and _requirements(case) == needs
            line = (dumps(packing.pack_case(case, shared)) + "\n").encode()
            content.update(line)
            spool.write(line)
            size += 1
        spool.seek(0)
        with db.write() as connection:
            if known := db.read("SELECT key FROM case_sets WHERE digest = ?", content.hexdigest()):
                key = known[0][0]
            else:
                sql = "INSERT INTO case_sets (digest, size, shared) VALUES (?, ?, ?)"
                row = content.hexdigest(), size, dumps({**stored, "are_alike": are_alike})
                key = connection.execute(sql, row).lastrowid
                rows = ((key, position, line.rstrip().decode()) for position, line in enumerate(spool))
                connection.executemany("INSERT INTO cases (case_set, position, body) VALUES (?, ?, ?)", rows)
            writers.hold(db, key)
    return CaseSet(key, size)


def _read_shared(db: Database, cases: CaseSet) -> Json:
    found = db.read("SELECT shared FROM case_sets WHERE key = ?", cases.key)
    return json.loads(found[0][0]) if found else {}  # If it was pruned, it has no cases either.


def one_of_each_kind(db: Database, cases: CaseSet) -> Iterator[StoredCase]:
    """The first case, if the others differ from it only in their texts; or else all. This spares a log two passes."""
    if _read_shared(db, cases).get("are_alike"):
        return islice(read_cases(db, cases), 1)
    return read_cases(db, cases)


def _page_bounds(db: Database, cases: CaseSet, start: int, stop: int, run: int | None) -> Iterator[tuple[int, int]]:
    """The start and the stop of each page. One with over ``PAGE_BYTES`` is halved, and the next page may be doubled."""
    sql = (
        "SELECT total(length(CAST(body AS BLOB))) + (SELECT total(length(CAST(body AS BLOB))) FROM attempts"
        " WHERE run = ? AND position >= ? AND position < ?)"
        " FROM cases WHERE case_set = ? AND position >= ? AND position < ?"
    )
    count = BATCH
    while start < stop:
        end = min(start + count, stop)
        if end - start > 1 and db.read(sql, run, start, end, cases.key, start, end)[0][0] > PAGE_BYTES:
            count = (end - start) // 2
        else:
            yield start, end
            start, count = end, min(2 * count, BATCH)


def case_pages(
    db: Database, cases: CaseSet, start: int, stop: int, run: int | None = None
) -> Iterator[list[StoredCase]]:
    """The cases from position ``start`` up to ``stop``, in pages that leave room for their attempts in ``run``."""
    shared = packing.Shared.from_json(_read_shared(db, cases))
    sql = "SELECT body FROM cases WHERE case_set = ? AND position >= ? AND position < ? ORDER BY position"
    for first, end in _page_bounds(db, cases, start, stop, run):
        page = db.read(sql, cases.key, first, end)
        yield [packing.unpack_case(case, shared) for case in load_all(body for (body,) in page)]


def read_cases(db: Database, cases: CaseSet) -> Iterator[StoredCase]:
    return chain.from_iterable(case_pages(db, cases, 0, cases.size))


def position_of(db: Database, cases: CaseSet, case_id: str, likely: int = 0) -> int | None:
    """Where the case with this id is, found without unpacking the others. The search starts where it is ``likely``."""
    sql = (
        "SELECT position FROM cases WHERE case_set = ? AND position >= ? AND position < ? AND instr(body, ?)"
        " AND json_extract(body, '$.id') = json_extract(?, '$') LIMIT 1"
    )
    for start, stop in (likely, likely + BATCH), (0, cases.size):
        if found := db.read(sql, cases.key, start, stop, f'"id":{dumps(case_id)}', dumps(case_id)):
            return int(found[0][0])
    return None


def add_policy(db: Database, suite: str, definition: Json) -> StoredPolicy:
    """Store a checked policy as the suite's next version, unless it is one of its versions already."""
    policy_id = digest(["policy", suite, definition])
    with db.write() as connection:
        connection.execute(
            "INSERT OR IGNORE INTO policies (id, suite_id, version, definition, created_at)"
            " SELECT ?, ?, count(*) + 1, ?, ? FROM policies WHERE suite_id = ?",
            (policy_id, suite, dumps(definition), now(), suite),
        )
        (version,) = find(db, "policy", "SELECT version FROM policies WHERE id = ?", policy_id)
    return {"id": policy_id, "version": version, "definition": definition}


def point_suite(suite: StoredSuite) -> None:
    """Make the suite's name mean these cases, this policy and these settings from now on."""
    policy_id = suite.policy["id"] if suite.policy else None
    with suite.db.write() as connection:
        connection.execute(
            "INSERT INTO suites (id, name, prompt_id, case_set, policy_id, settings, created_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
            " SET prompt_id = excluded.prompt_id, case_set = excluded.case_set,"
            " policy_id = excluded.policy_id, settings = excluded.settings",
            (suite.id, suite.name, suite.prompt_id, suite.cases.key, policy_id, dumps(suite.settings), now()),
        )


def get_suite(db: Database, key: str) -> StoredSuite:
    name, prompt, settings, case_set, size, policy_id, version, definition = find(
        db,
        "suite",
        "SELECT name, prompt_id, settings, key, size, policy_id, version, definition FROM suites"
        " JOIN case_sets ON key = case_set LEFT JOIN policies ON policies.id = policy_id WHERE suites.id = ?",
        key,
    )
    policy: StoredPolicy | None = None
    if policy_id:
        policy = {"id": policy_id, "version": version, "definition": json.loads(definition)}
    return StoredSuite(db, name, prompt, CaseSet(case_set, size), policy, json.loads(settings))


def suites(db: Database) -> list[Json]:
    sql = "SELECT id, name, prompt_id, size, policy_id FROM suites JOIN case_sets ON key = case_set ORDER BY name"
    return [dict(zip(("id", "name", "prompt_id", "cases", "policy_id"), row, strict=True)) for row in db.read(sql)]
