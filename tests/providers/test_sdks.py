"""A vendor's own client and aludel's provider ask one loopback server the same, and read the same from it."""

import base64
import json

import pytest

from aludel import run_cases

from ..server import FORMATS, responses_reply
from ..support import sdk, write

KEY = "test-key-0123456789"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
PNG_TEXT = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_TEXT}"
SYSTEM, QUESTION, LOOKING, FOUND, LAST = "Be brief.", "Where is order 8?", "I will look.", "In Köln", "Is this it?"
ARGUMENTS = {"id": 8}
HISTORY = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "content": LOOKING, "tool_calls": [{"id": "c1", "name": "find", "arguments": ARGUMENTS}]},
    {"role": "tool", "tool_call_id": "c1", "content": FOUND},
    {"role": "user", "content": LAST},
]

# Each of these asks through a client, and returns the text, the calls, and the tokens in and out.


def openai_chat(url):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": json.dumps(ARGUMENTS)}}
    last = [{"type": "image_url", "image_url": {"url": PNG_URL}}, {"type": "text", "text": LAST}]
    messages = [*HISTORY[:2], {**HISTORY[2], "tool_calls": [call]}, HISTORY[3], {"role": "user", "content": last}]
    with sdk("openai").OpenAI(base_url=url, api_key=KEY) as client:
        reply = client.chat.completions.create(model="m", messages=messages)
    message = reply.choices[0].message
    calls = [(one.function.name, json.loads(one.function.arguments)) for one in message.tool_calls]
    return message.content, calls, reply.usage.prompt_tokens, reply.usage.completion_tokens


def openai_responses(url):
    last = [{"type": "input_image", "image_url": PNG_URL, "detail": "auto"}, {"type": "input_text", "text": LAST}]
    items = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": LOOKING},
        {"type": "function_call", "call_id": "c1", "name": "find", "arguments": json.dumps(ARGUMENTS)},
        {"type": "function_call_output", "call_id": "c1", "output": FOUND},
        {"role": "user", "content": last},
    ]
    with sdk("openai").OpenAI(base_url=url, api_key=KEY) as client:
        reply = client.responses.create(model="m", instructions=SYSTEM, input=items, store=False)
    calls = [(one.name, json.loads(one.arguments)) for one in reply.output if one.type == "function_call"]
    return reply.output_text, calls, reply.usage.input_tokens, reply.usage.output_tokens


def anthropic_messages(url):
    anthropic = sdk("anthropic")
    call = anthropic.types.ToolUseBlock(type="tool_use", id="c1", name="find", input=ARGUMENTS)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_TEXT}}
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": [anthropic.types.TextBlock(type="text", text=LOOKING), call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": FOUND}]},
        {"role": "user", "content": [image, {"type": "text", "text": LAST}]},
    ]
    with anthropic.Anthropic(base_url=url, auth_token=KEY) as client:
        reply = client.messages.create(model="m", system=SYSTEM, messages=messages, max_tokens=4096)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
    return text, calls, reply.usage.input_tokens, reply.usage.output_tokens


def google_content(url):
    genai = sdk("google.genai")
    part, content = genai.types.Part, genai.types.Content
    call = part(
        function_call={"id": "c1", "name": "find", "args": ARGUMENTS},
        thought_signature="skip_thought_signature_validator",
    )
    result = part(function_response={"id": "c1", "name": "find", "response": {"output": FOUND}})
    contents = [
        content(role="user", parts=[part(text=QUESTION)]),
        content(role="model", parts=[part(text=LOOKING), call]),
        content(role="user", parts=[result]),
        content(role="user", parts=[part.from_bytes(data=PNG, mime_type="image/png"), part(text=LAST)]),
    ]
    config = {"system_instruction": content(parts=[part(text=SYSTEM)]), "temperature": 0.5}
    with genai.Client(api_key=KEY, http_options={"base_url": url, "api_version": "v1"}) as client:
        reply = client.models.generate_content(model="m", contents=contents, config=config)
    calls = [(one.name, one.args) for one in reply.function_calls]
    return reply.text, calls, reply.usage_metadata.prompt_token_count, reply.usage_metadata.candidates_token_count


def ollama_chat(url):
    messages = [
        *HISTORY[:2],
        {**HISTORY[2], "tool_calls": [{"function": {"name": "find", "arguments": ARGUMENTS}}]},
        {"role": "tool", "tool_name": "find", "content": FOUND},
        {"role": "user", "content": LAST, "images": [PNG]},
    ]
    reply = sdk("ollama").Client(url).chat("m", messages)
    calls = [(one.function.name, one.function.arguments) for one in reply.message.tool_calls]
    return reply.message.content, calls, reply.prompt_eval_count, reply.eval_count


@pytest.mark.parametrize(
    ("kind", "ask", "reply", "header"),
    [
        ("openai", openai_chat, FORMATS["openai"], "Authorization"),
        ("xai", openai_chat, FORMATS["openai"], "Authorization"),
        ("groq", openai_chat, FORMATS["openai"], "Authorization"),
        ("openrouter", openai_chat, FORMATS["openai"], "Authorization"),
        ("openai-responses", openai_responses, responses_reply, "Authorization"),
        ("anthropic", anthropic_messages, FORMATS["anthropic"], "Authorization"),
        ("google", google_content, FORMATS["google"], "x-goog-api-key"),
        ("ollama", ollama_chat, FORMATS["ollama"], "Authorization"),
    ],
)
def test_a_provider_sends_and_reads_what_the_sdk_does(server, monkeypatch, kind, ask, reply, header):
    variable = {"ollama": "OLLAMA_API_KEY", "anthropic": "ANTHROPIC_AUTH_TOKEN"}.get(kind, "SOME_KEY")
    monkeypatch.setenv(variable, KEY)
    server.script = lambda _: reply("Yes, in Köln.", ("refund", {"id": 8, "notify": True}))
    read_by_the_sdk = ask(server.url)

    provider = server.provider(kind, api_key_env=variable)
    if kind == "google":  # Without a setting, its client sends an empty generationConfig.
        provider["config"] = {"temperature": 0.5}
    case = {"messages": HISTORY, "documents": [write("parcel.png", PNG)], "expected": "yes"}
    (result,) = run_cases(provider, [case]).results
    calls = [(one["name"], one["arguments"]) for one in result["artifacts"]["tool_calls"]]
    assert (result["output"], calls, result["input_tokens"], result["output_tokens"]) == read_by_the_sdk
    assert read_by_the_sdk == ("Yes, in Köln.", [("refund", {"id": 8, "notify": True})], 10, 5)

    theirs, ours = server.requests
    assert KEY in theirs.headers[header]
    assert (ours.path, ours.headers[header]) == (theirs.path, theirs.headers[header])
    if kind == "anthropic":  # Its client has moved on to a version that refuses any temperature.
        assert "2023-06-01" == ours.headers["anthropic-version"] <= theirs.headers["anthropic-version"]
    if kind == "google":  # The API takes either spelling, and its client mixes them.
        theirs.body = json.loads(json.dumps(theirs.body).replace('"mime_type"', '"mimeType"'))
    if kind == "ollama":  # Its client cannot forbid cutting a long prompt, and lists tools even if there are none.
        assert (ours.body.pop("truncate"), theirs.body.pop("tools")) == (False, [])
    assert ours.body == theirs.body
