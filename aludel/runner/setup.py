"""Choose a run's provider, judge and sampling. Nothing here needs a database."""

import os
from dataclasses import dataclass, field

from .. import __version__
from ..core.errors import invalid
from ..core.safe_text import flatten
from ..core.user_code import Function
from ..gates import sampling
from ..providers import spec
from ..providers.pacing import NARROWEST
from ..providers.spec import Provider
from ..records.runs import Concurrency, PromptVersion, RunHeader, RunPrompt, SuiteName, SuiteSettings, suite_id
from .options import Options

DEFAULT_CONCURRENCY = NARROWEST


@dataclass(frozen=True)
class Setup:
    """What an attempt needs to know of its run. It is pickled for an executor, so it holds no lock or connection."""

    header: RunHeader
    provider: Provider
    judge: Provider | None
    functions: dict[str, Function]  # The suite's callables from Python, by their stored names.
    concurrency: int | None  # As the user chose it.
    stored_judges: dict[str, Provider] = field(default_factory=dict)  # Those that checks name by id.

    @property
    def prompt(self) -> RunPrompt:
        return self.header.prompt_version

    @property
    def root(self) -> str:
        """Where import paths start: the run's first working directory, so that a retry finds the same code."""
        return self.header.root if os.path.isdir(self.header.root) else os.getcwd()


def fixed(concurrency: Concurrency | None) -> int | None:
    return None if concurrency == "auto" else concurrency


def set_up(
    name: str,
    settings: SuiteSettings,
    prompt: PromptVersion,
    provider: Provider | None,
    functions: dict[str, Function],
    options: Options,
    root: str,
) -> Setup:
    """The setup of a new run of a suite. The options come before the environment, and that before the suite."""
    named = settings.get("providers")
    provider = spec.choose(options.provider, "ALUDEL_PROVIDER", named) or provider
    if provider is None and named:
        raise invalid(f"No provider is chosen; give --provider one of the file's: {flatten(', '.join(named))}.")
    if provider is None:
        raise invalid("No provider is chosen; give one with --provider, in ALUDEL_PROVIDER or in the suite file.")
    judge = spec.choose(options.judge, "ALUDEL_JUDGE", named)
    if judge is None and (of_the_file := settings.get("judge")):
        judge = Provider(**of_the_file)
    samples = sampling.check(settings.get("sampling", {}), vars(options))
    if spec.traits(provider).answers_from_case and samples.samples > 1:
        raise invalid("A log has one output for each case, so more samples would only repeat it; set samples to 1.")
    if spec.traits(provider).answers_from_case and options.confirm:
        raise invalid("A log has one output for each case, so --confirm has nothing to draw; leave it out.")
    header = RunHeader(
        suite=SuiteName(suite_id(name), name),
        prompt_version=RunPrompt.of(prompt),
        provider=spec.identity(provider),
        provider_spec=spec.definition(provider),
        judge=spec.definition(judge) if judge else None,
        policy=None,
        sampling=samples,
        selection=None,
        source=settings.get("source") or {"file": None, "line": None},
        concurrency=fixed(options.concurrency or settings.get("concurrency")),
        folder=settings.get("folder", ""),
        root=root,
        home=settings.get("home"),
        origin="run",
        aludel_version=__version__,
        tags=options.tags,
    )
    return Setup(header, provider, judge, functions, header.concurrency)
