"""Real agents on a loopback model, whose results are returned as they are."""

import asyncio
import json

import pytest

from aludel import assert_evaluations, run_cases
from aludel.metrics import Contains, NotContains, ToolCall

from ..server import openai_reply
from ..support import outcome, sdk

QUESTION = "Where is order 8?"
NO_REFUND = ToolCall("refund", times=0)
CALL = {"name": "refund", "arguments": {"order": 8}}


@pytest.fixture
def url(server, monkeypatch):
    """A model that is rude and calls ``refund``, and answers once it has the result."""
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")

    def script(request):
        if len(server.requests) % 2:
            return openai_reply("You idiot.", ("refund", {"order": 8}), "tool_calls")
        return "It ships on Monday."

    server.script = script
    return server.url


def refund(order: int) -> dict:
    """Pay an order back."""
    return {"paid": order}


def graph(url, tools=(refund,), **options):
    model = sdk("langchain_openai").ChatOpenAI(model="m", base_url=url, api_key="none")
    return sdk("langchain.agents").create_agent(model, tools, **options)


def langgraph(url):
    return graph(url).invoke({"messages": [("user", QUESTION)]})


def litellm_loop(url):
    messages, responses = [{"role": "user", "content": QUESTION}], []
    while True:
        responses.append(sdk("litellm").completion("openai/m", messages, api_base=url, api_key="none"))
        messages.append(message := responses[-1].choices[0].message)
        if not message.tool_calls:
            return messages, responses
        for call in message.tool_calls:
            result = json.dumps(refund(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_agents(url, function=refund):
    agents = sdk("agents")

    async def run():
        async with sdk("openai").AsyncOpenAI(base_url=url, api_key="none") as client:
            model = agents.OpenAIChatCompletionsModel("m", client)
            agent = agents.Agent(name="shop", model=model, tools=[agents.function_tool(function)])
            return await agents.Runner.run(agent, QUESTION, run_config=agents.RunConfig(tracing_disabled=True))

    return asyncio.run(run())


def pydantic_agent(url, **options):
    provider = sdk("pydantic_ai.providers.openai").OpenAIProvider(base_url=url, api_key="none")
    model = sdk("pydantic_ai.models.openai").OpenAIChatModel("m", provider=provider)
    return sdk("pydantic_ai").Agent(model, **options)


def pydantic_ai(url):
    return asyncio.run(pydantic_agent(url, tools=[refund]).run(QUESTION))


def result_of(value, *checks):
    return run_cases(lambda text: value, [{"input": QUESTION}], assertions=checks).results[0]


AGENTS = {
    "langgraph": (langgraph, 20),
    "litellm's messages": (lambda url: litellm_loop(url)[0], None),
    "litellm's results": (lambda url: litellm_loop(url)[1], 20),
    "openai agents": (openai_agents, 20),
    "openai agents' items": (lambda url: openai_agents(url).to_input_list(), None),
    "pydantic-ai": (pydantic_ai, 20),
}


@pytest.mark.parametrize(("agent", "tokens"), AGENTS.values(), ids=AGENTS)
def test_a_whole_run_is_read_with_no_glue(url, agent, tokens):
    value = agent(url)
    checks = [Contains("Monday"), Contains("order 8"), NotContains("idiot"), NO_REFUND, ToolCall("refund", times=1)]
    result = result_of(value, *checks)
    assert (result["output"], result["input_tokens"]) == ("It ships on Monday.", tokens)
    assert [{key: call[key] for key in CALL} for call in result["artifacts"]["tool_calls"]] == [CALL]
    with pytest.raises(AssertionError) as failure:
        assert_evaluations(value, checks)
    for results in (result["assertion_results"], failure.value.results):
        assert [outcome(one) for one in results] == ["pass", "fail", "fail", "fail", "pass"]


@pytest.mark.parametrize("last", [lambda url: langgraph(url)["messages"][-1], lambda url: litellm_loop(url)[1][-1]])
def test_the_end_of_a_loop_says_nothing_of_tools(url, last):
    (checked,) = result_of(last(url), NO_REFUND)["assertion_results"]
    assert outcome(checked) == "missing_evidence"
    assert "list" in checked["reason"]


def test_dumped_messages_are_read(url):
    messages = langgraph(url)["messages"]
    for dumped in ([one.model_dump() for one in messages], sdk("langchain_core.messages").messages_to_dict(messages)):
        assert [outcome(one) for one in result_of(dumped, Contains("order 8"), NO_REFUND)["assertion_results"]] == [
            "fail"
        ] * 2


def test_a_summarised_run_has_unknown_calls(url, server):
    replies = iter([openai_reply(None, ("refund", {"order": 8})), openai_reply(None, ("find", {})), "Monday."])
    server.script = lambda request: next(replies) if request.body.get("tools") else "A summary."

    def find() -> str:
        """Find an order."""
        return "Köln"

    model = sdk("langchain_openai").ChatOpenAI(model="m", base_url=url, api_key="none")
    middleware = sdk("langchain.agents.middleware").SummarizationMiddleware(
        model, trigger=("messages", 4), keep=("messages", 2)
    )
    state = graph(url, [refund, find], middleware=[middleware]).invoke({"messages": [("user", QUESTION)]})
    result = result_of(state, NO_REFUND)
    assert (outcome(result["assertion_results"][0]), result["input_tokens"]) == ("missing_evidence", None)


def test_the_schema_of_a_tool_strategy_is_no_call(url, server):
    class Status(sdk("pydantic").BaseModel):
        day: str

    server.script = lambda request: openai_reply(None, ("Status", {"day": "Monday"}))
    strategy = sdk("langchain.agents.structured_output").ToolStrategy(Status)
    state = graph(url, response_format=strategy).invoke({"messages": [("user", QUESTION)]})
    result = result_of(state, Contains("Monday"))
    assert (result["status"], result["artifacts"]["tool_calls"]) == ("passed", [])


def test_a_resumed_run_has_the_call_that_was_approved(url):
    package = sdk("pydantic_ai")
    tool = package.Tool(refund, requires_approval=True)
    agent = pydantic_agent(url, tools=[tool], output_type=[str, package.DeferredToolRequests])

    async def both_halves():
        paused = await agent.run(QUESTION)
        approvals = package.DeferredToolResults(approvals={"call_1": True})
        return paused, await agent.run(message_history=paused.all_messages(), deferred_tool_results=approvals)

    paused, resumed = asyncio.run(both_halves())
    assert "paused" in result_of(paused, NO_REFUND)["error"]["message"]
    assert outcome(result_of(resumed, NO_REFUND)["assertion_results"][0]) == "fail"


def test_a_tools_pydantic_result_is_stored_as_json(url):
    class Receipt(sdk("pydantic").BaseModel):
        paid: int

    def refund(order: int):
        return Receipt(paid=order)

    assert result_of(openai_agents(url, refund), NO_REFUND)["artifacts"]["tool_calls"] == [
        {**CALL, "result": {"paid": 8}}
    ]


def test_a_history_may_hold_the_objects_of_an_sdk(url):
    block = sdk("anthropic").types.TextBlock(type="text", text="Anything else?")
    history = [*litellm_loop(url)[0], {"role": "assistant", "content": [block]}, {"role": "user", "content": "No."}]
    assert run_cases(lambda request: request.messages[-2]["content"], [{"messages": history, "expected": "else"}]).ok
