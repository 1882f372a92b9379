"""Ask several providers one prompt, side by side."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Literal

from ..core import templates, values
from ..core.calls import Response
from ..core.errors import NotMeasured, invalid
from ..core.safe_text import set_keys, to_hide
from ..providers import connect, spec
from ..providers.client import Request
from ..providers.redaction import refuse_keys
from ..records import rendering
from ..records.ids import new_id
from ..records.runs import PromptVersion
from ..records.studies import PromptResult, PromptRun
from ..repository import catalog, prompt_runs
from ..repository.database import Database
from .attempt import describe_call, redact_call
from .pool import drive

UNNAMED = "ad hoc"  # The prompt that bare templates are stored under.


def run(db: Database, prompt: PromptVersion | str, specs: Sequence[Any], variables: Any) -> PromptRun:
    providers = [spec.parse(one) for one in values.sequence(specs, "'providers'")]
    if not providers:
        raise invalid("No provider is chosen; give at least one.")
    variables = values.as_data(values.mapping(variables or {}, "'variables'"))
    if isinstance(prompt, PromptVersion):
        template, system = prompt.template, prompt.system
    else:
        template, system = values.string(prompt, "'prompt'"), None
    refuse_keys(variables, set_keys([provider.api_key_env for provider in providers]), "A variable")
    templates.refuse_foreign_syntax([template, system], "the prompt")
    request = Request(rendering.render(template, system, variables), variables=variables)

    def ask(position: int) -> tuple[int, PromptResult]:
        answer: Response | NotMeasured
        try:
            answer = clients[position].call(request)
        except NotMeasured as failure:
            answer = failure
        call = describe_call(providers[position], request, answer)
        redact_call(call, to_hide(secret for client in clients for secret in client.secrets))
        status: Literal["completed", "error"] = "error" if call.error else "completed"
        identity = spec.identity(providers[position])
        return position, PromptResult(**vars(call), id=new_id(), provider=identity, status=status)

    with ExitStack() as stack:
        clients = [stack.enter_context(closing(connect(provider))) for provider in providers]
        for client in clients:
            client.check(request)
        version = catalog.add_prompt_version(db, getattr(prompt, "name", UNNAMED), template, system)
        for provider in providers:
            catalog.add_provider(db, provider)
        run_id = prompt_runs.start(db, version, variables, len(providers))
        here = [n for n, client in enumerate(clients) if client.wants_callers_thread]
        others = [n for n in range(len(clients)) if n not in here]
        for positions in (others, here):
            drive(iter(positions), ask, partial(prompt_runs.add_results, db, run_id), others.__len__, positions is here)
    return prompt_runs.get(db, run_id)
