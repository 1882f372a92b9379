"""Read a suite and stream its cases, from files or from Python, checking all of it."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ..core import Json, templates, values
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote, set_keys, suggest
from ..files.rows import TableFile, is_table
from ..files.source import extension, open_text, place, placed
from ..files.trees import included, parse_tree, read_tree, shared_part
from ..gates import policy, sampling
from ..providers import import_paths, spec
from ..providers.pacing import MAX_CONCURRENCY
from ..providers.spec import Provider
from ..records import rendering
from ..records.cases import StoredCase
from ..records.runs import Concurrency, SuiteSettings
from .assertions import AssertionBuilder
from .cases import CaseBuilder, is_exported, read_description
from .columns import Readers
from .tables import CaseTable, implied_variables

T = TypeVar("T")
MANIFEST_IDS = ("suite_id", "prompt_version_id", "provider_id")
_KEYS = (
    "$schema",
    "schema_version",
    "name",
    "description",
    "prompt",
    "prompts",
    "providers",
    "provider",
    "judge",
    "assertions",
    "cases",
    "sampling",
    "concurrency",
    "policy",
)


class Prompt(NamedTuple):
    name: str
    template: str
    system: str | None

    @property
    def texts(self) -> tuple[str, str | None]:
        return self.template, self.system


class LoadOptions(NamedTuple):
    """What a suite is read for, which changes how its tables are read."""

    provider: Any = None  # A spec, given in place of the suite's own.
    prompt: str | None = None  # One of its ``prompts``.
    labelled: bool = False  # For a calibration: each case has a label, and the policy does not apply.
    any_prompt: bool = False  # The prompt is chosen later, so the file need not say which of its own runs.


@dataclass(frozen=True)
class SuiteDefinition:
    """A suite that has been checked, but for its ``cases``, each of which is checked as it is read."""

    name: str
    prompt: Prompt
    prompt_names: list[str]  # Those under ``prompts``.
    provider: Provider | None
    judge: Provider | None
    policy: Json | None
    settings: SuiteSettings
    cases: Iterator[StoredCase]
    builder: CaseBuilder  # Once the cases are read, it has their callables and remarks.


def read_file(file: str) -> values.Located:
    """The content of a suite file or a manifest, with its keys and its version checked."""
    tree: values.Located = read_tree(file)
    with place(file):
        if is_manifest(values.mapping(tree, "a suite file")):
            values.mapping(tree, "the manifest", ("schema_version", *MANIFEST_IDS, "sampling"))
        elif "strict" in tree:
            raise invalid("'strict' is gone, as no run passes on thin evidence now; delete that line.", tree, "strict")
        else:
            values.mapping(tree, "the suite", _KEYS)
        if str(tree.get("schema_version")) not in ("1", "1.0"):
            message = "the file needs 'schema_version' set to 1; a higher one needs a newer aludel."
            raise invalid(message, tree, "schema_version")
    return tree


def holds_rows(file: str) -> bool:
    """Whether a file is a table, and not a suite file or a manifest."""
    return is_table(file, ("schema_version", "cases", "provider", "providers", "policy", *MANIFEST_IDS))


def is_manifest(tree: Mapping[str, Any]) -> bool:
    return any(key in tree for key in MANIFEST_IDS)


def name_of(path: str | os.PathLike[str]) -> str:
    """What a suite is called that has no name but its file's."""
    return os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]


def read_suite(
    given: Mapping[str, Any], keep: Callable[[bytes], str], file: str | None, load_options: LoadOptions
) -> SuiteDefinition:
    """Check a suite that has the keys of a suite file. ``keep`` takes a document's bytes, and returns their digest."""
    folder, lines = os.path.dirname(file or ""), getattr(given, "lines", {})

    def section(key: str, read: Callable[[Any], T], default: Any = None) -> T:
        with place(file, lines.get(key)):
            return read(default if given.get(key) is None else given[key])

    def part(key: str, read: Callable[[Any, str], T], default: Any = None) -> T:
        """Read a section, or the file that stands for it. ``read`` is also given the folder where its paths start."""
        with place(file, lines.get(key)):
            content, files = shared_part(default if given.get(key) is None else given[key], (file,))
            with place(files[-1], getattr(content, "line", 1)) if len(files) > 1 else nullcontext():
                return read(content, os.path.dirname(files[-1] or ""))

    def read_provider(value: Any, start: str) -> Provider | None:
        return None if value is None else spec.parse(value, named, start)

    def read_policy(value: Any, _: str) -> Json | None:
        return None if value is None or load_options.labelled else policy.check(value)

    def cases() -> Iterator[StoredCase]:
        is_empty = True
        with place(file, lines.get("cases")):
            for case in read_cases(given.get("cases"), builder, prompt, file, bodies):
                is_empty = False
                yield case
        if file and is_empty:
            with place(file):
                raise invalid("the suite has no cases; add one under 'cases'.")
        if not is_empty:
            builder.finish()

    name = section("name", lambda value: values.label(value, "the suite's 'name'"), name_of(file or ""))
    if load_options.labelled:  # A suite of its own, so that "latest" never takes it for a baseline.
        name += " (calibration)"
    named = section("providers", lambda value: _read_providers(value, file), {})
    provider, judge = part("provider", read_provider), part("judge", read_provider)
    chosen = provider
    with suppress(AludelError):  # A bad one is no fault of the file, and is refused when the run starts.
        chosen = spec.choose(load_options.provider, "ALUDEL_PROVIDER", named) or provider
    template = _default_template(chosen)
    prompts = section("prompts", lambda value: _read_prompts(value, name, template, folder), {})
    prompt = section("prompt", lambda value: _read_prompt(value, name, template, folder), {})
    if load_options.prompt is not None:
        prompt = _named_prompt(load_options.prompt, prompts)
    elif prompt.template in prompts:
        prompt = prompts[prompt.template]
    elif prompts and given.get("prompt") is None:
        if len(prompts) > 1 and not load_options.any_prompt:
            hint = "choose one with --prompt or 'prompt', or run them all with the matrix command"
            with place(file, lines.get("prompts")):
                raise invalid(f"the suite has {len(prompts)} prompts; {hint}.")
        prompt = next(iter(prompts.values()))
    bodies = [spec.sent_templates(vars(chosen)) if chosen else None, [other.texts for other in prompts.values()]]
    bodies += [spec.sent_templates(definition) for definition in named.values()]
    settings: SuiteSettings = {
        "folder": folder,
        "source": {"file": file, "line": lines.get("policy")},
        "providers": named,
        "judge": spec.definition(judge) if judge else None,
        "sampling": part("sampling", lambda value, _: sampling.check(value).to_json(), {}),
        "concurrency": section("concurrency", check_concurrency),
    }
    if description := section("description", read_description):
        settings["description"] = description
    definition = part("policy", read_policy)
    assertions = section("assertions", lambda value: AssertionBuilder(value, file, named))
    is_log = chosen is not None and spec.traits(chosen).answers_from_case
    quotes_input = prompt.template != templates.DEFAULT_TEMPLATE and "input" in templates.names(prompt)
    builder = CaseBuilder(keep, assertions, is_log, quotes_input, load_options.labelled)
    builder.keys = set_keys([one.api_key_env for one in (chosen, judge) if one])
    return SuiteDefinition(name, prompt, list(prompts), provider, judge, definition, settings, cases(), builder)


def check_concurrency(value: Any) -> Concurrency | None:
    if value is None or value == "auto":
        return None if value is None else "auto"
    return values.integer(value, "'concurrency', unless it is auto,", 1, MAX_CONCURRENCY)


def _default_template(provider: Provider | None) -> str:
    """The template if none is given. For a service that is sent only variables, it lists them, for reports."""
    used = sorted(templates.names(spec.sent_templates(vars(provider)))) if provider else []
    if not used or {"input", "prompt", "messages"} & set(used):
        return templates.DEFAULT_TEMPLATE
    return "\n".join(f"{name}: {{{{{name}}}}}" for name in used)


def _read_prompt(given: Any, suite_name: str, default_template: str, folder: str) -> Prompt:
    if not isinstance(given, Mapping) or values.names_a_file(given):
        given = {"template": given}
    values.mapping(given, "'prompt'", ("name", "system", "template"))
    given = {key: _read_prompt_text(value, folder) for key, value in given.items()}
    templates.refuse_foreign_syntax([given.get("template"), given.get("system")], "the prompt")
    return Prompt(
        values.label(given.get("name", suite_name), "the prompt's 'name'"),
        values.string(given.get("template", default_template), "the prompt's 'template'"),
        None if given.get("system") is None else values.string(given["system"], "the prompt's 'system'"),
    )


def _read_prompt_text(given: Any, folder: str) -> Any:
    """A part of a prompt, or the text of the file that stands for it. A file of chat messages is refused."""
    text = included(given, folder)
    if values.names_a_file(given):
        data = None
        with suppress(AludelError):  # Most prompts are not data.
            filled = templates.fill(text, dict.fromkeys(templates.names(text), 0))  # A placeholder may have no quotes.
            data = parse_tree(filled, is_yaml=extension(os.fspath(given["file"])) in (".yaml", ".yml"))
        items = data.get("messages") if isinstance(data, Mapping) else data
        if isinstance(items, list) and any(isinstance(item, Mapping) and "role" in item for item in items):
            hint = "use 'system' and 'template', or a case's 'messages', and give images and PDFs as its 'documents'"
            cause = f"{quote(given['file'])} holds chat messages, which would be sent as one text"
            raise invalid(f"{cause}; {hint}.", given)
    return text


def _named_prompt(name: str, prompts: dict[str, Prompt]) -> Prompt:
    if name not in prompts:
        hint = suggest(name, prompts) if prompts else "name some under 'prompts' in the suite file."
        raise invalid(f"there is no prompt {quote(name)}; {hint}")
    return prompts[name]


def _read_prompts(given: Any, suite_name: str, default_template: str, folder: str) -> dict[str, Prompt]:
    return {
        values.label(name, "a prompt's name"): _read_prompt(one, f"{suite_name}: {name}", default_template, folder)
        for name, one in values.mapping(given, "'prompts'").items()
    }


def _read_providers(given: Any, file: str | None) -> dict[str, Json]:
    named = {}
    for name, one in values.mapping(given, "'providers'").items():
        with place(file, getattr(given, "lines", {}).get(name)):
            named[name] = spec.definition(spec.parse(one, folder=os.path.dirname(file or ""), name=name))
    return named


def _names_a_table(item: Any) -> bool:
    if isinstance(item, Mapping):
        return "file" in item and not is_exported(item)
    return isinstance(item, (str, os.PathLike))


def read_cases(
    given: Any, builder: CaseBuilder, prompt: Prompt | None, file: str | None = None, texts: Any = ()
) -> Iterator[StoredCase]:
    """Check each case as it is read. It must fill the ``prompt``; other templates, in ``texts``, may use columns."""
    if _names_a_table(given):
        given = [given]
    if isinstance(given, (bytes, Mapping)) or not isinstance(given, Iterable):
        raise invalid("'cases' must be a list of cases, or the path of a table.", given)
    for number, item in enumerate(given, 1):
        if _names_a_table(item):
            with place(file, getattr(item, "line", None)):
                yield from _read_table(item if isinstance(item, Mapping) else {"file": item}, builder, prompt, texts)
        else:
            yield _build_case(builder.from_written, item, prompt, file, number)


def _holds_traces(file: TableFile) -> bool:
    with open_text(file.path, sys.maxsize, file.encoding) as stream:
        return re.match(r'[\s\[]*\{\s*"resource(Spans|Logs|Metrics)"', stream.read(200)) is not None


def _read_table(
    entry: Mapping[str, Any], builder: CaseBuilder, prompt: Prompt | None, texts: Any
) -> Iterator[StoredCase]:
    values.mapping(entry, "a table's entry", ("file", "encoding", "columns", "header"))
    written = values.path(entry["file"], "a table's 'file'")
    path = import_paths.relative(os.path.join(builder.assertions.folder, written))
    header = [values.as_text(name) for name in values.sequence(entry.get("header", []), "'header'")]
    file = TableFile(path, values.label(entry.get("encoding", "utf-8"), "'encoding'"), header or None)
    renamed = values.mapping(entry.get("columns", {}), "'columns'")
    columns = {values.as_text(name): values.label(to, "each new name in 'columns'") for name, to in renamed.items()}
    shared, where_keys = builder.assertions.shared, builder.assertions.where_keys
    used = templates.names([prompt.texts if prompt else None, texts, shared])
    readers = Readers(used, implied_variables(shared), builder.is_log, builder.is_labelled, where_keys)
    with place(path):
        if not file.is_delimited and _holds_traces(file):
            from .traces import trace_rows

            for number, row in enumerate(trace_rows(file, builder.remarks), 1):
                yield _build_case(builder.from_row, row, prompt, path, number)
            return
    table = CaseTable(file, columns, readers, builder.assertions)
    with place(path):
        for number, row in enumerate(table, 1):
            yield _build_case(builder.from_row, row, prompt, path, number)
    builder.remarks += table.remarks()


def _build_case(
    build: Callable[[Any, Any], StoredCase], item: Any, prompt: Prompt | None, file: str | None, number: int
) -> StoredCase:
    """Build a case and try the prompt on it. An error names the case and its place."""
    try:
        case = build(item, file)
        if prompt:
            template, system = prompt.texts
            for name in case.variables:
                if "{{" not in template and f"{{{name}}}" in template:
                    raise invalid(f"the template has {{{name}}}, which is never filled; write {{{{{name}}}}}.")
            rendering.render_case(template, system, case)
        return case
    except AludelError as error:
        line = getattr(item, "line", None)
        given = item.get("id") if isinstance(item, Mapping) else getattr(item, "id", None)
        if isinstance(given, (str, int)):
            subject = f"case {quote(given)}"
        else:
            subject = "" if line else f"case {number}"
        raise placed(error, file, line, subject) from None
