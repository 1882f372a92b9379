"""Find, before a run exists, whatever would make its calls a waste."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import AludelError, invalid
from ..errors.safe_text import quote
from ..files.source import placed
from ..inputs.documents import TEXT
from ..metrics import registry
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS, check_documents
from ..records.calls import Document, Request
from ..records.cases import StoredCase
from ..repository import catalog
from ..repository.database import Database
from .budget import require_price
from .options import Options
from .worker import Worker


def inspect(worker: Worker, cases: Iterable[StoredCase], db: Database, options: Options) -> None:
    """Also puts the judges that assertions name by id into the worker's plan."""

    def check(provider: Provider, request: Request) -> None:
        if options.offline:
            return
        if options.max_cost is not None:
            require_price(provider)
        if options.executor is None or provider.type not in VENDORS:
            worker.client(provider).check(request)
        else:  # Keys are read where the calls are made.
            check_documents(provider.type, request)

    for number, case in enumerate(cases):
        if number == 0:
            check(worker.plan.provider, Request([]))  # What is wrong whatever the case is not blamed on one.
        try:
            documents = [Document(one["name"], one["media_type"], b"") for one in case.get("documents", ())]
            check(worker.plan.provider, worker.plan.request(case, documents))
            for assertion in case["assertions"]:
                metric = registry.find(assertion["type"])
                if metric is None:
                    worker.function(assertion["type"])
                elif metric.asks_provider:
                    if (stored := assertion.get("provider_id")) and stored not in worker.plan.stored_judges:
                        worker.plan.stored_judges[stored] = catalog.get_provider(db, stored)
                    files = [document for document in documents if document.media_type != TEXT]
                    asked = worker.provider_for(assertion)
                    if traits(asked).answers_from_case:
                        raise invalid(f"the provider {asked.type} cannot be asked by a check; name a model.")
                    if metric.asks_provider == "for embeddings":
                        files = []
                        if not traits(asked).embeds:
                            raise invalid(
                                f"{asked.type} gives no embeddings; use openai, ollama, google or a function."
                            )
                    check(asked, Request([], documents=files))
        except AludelError as error:
            raise placed(error, case["file"], case["line"], f"case {quote(case['id'])}") from None
