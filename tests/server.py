"""A loopback server that speaks each vendor's wire format, and echoes unless it is given a script."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def openai_reply(text, tool=None, finish="stop", **usage):
    message = {"role": "assistant", "content": text}
    if tool:
        function = {"name": tool[0], "arguments": json.dumps(tool[1])}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15, **usage},
    }


def anthropic_reply(text, tool=None, finish="end_turn", **usage):
    content = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}]
    content += [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": "toolu_1", "name": tool[0], "input": tool[1]}] if tool else []
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return {**head, "content": content, "stop_reason": finish, "usage": usage}


def google_reply(text, tool=None, finish="STOP", **usage):
    parts = [{"text": "Hmm.", "thought": True}]
    parts += [{"text": text}] if text else []
    parts += [{"functionCall": {"name": tool[0], "args": tool[1]}}] if tool else []
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, **usage}}


def ollama_reply(text, tool=None, finish="stop"):
    message = {"role": "assistant", "content": text or "", "thinking": "Hmm."}
    if tool:
        message["tool_calls"] = [{"function": {"name": tool[0], "arguments": tool[1]}}]
    return {
        "model": "m",
        "message": message,
        "done": True,
        "done_reason": finish,
        "prompt_eval_count": 10,
        "eval_count": 5,
    }


def responses_reply(text, tool=None, finish=None, **usage):
    output = [{"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hmm."}]}]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        )
    if tool:
        output.append({"type": "function_call", "call_id": "call_1", "name": tool[0], "arguments": json.dumps(tool[1])})
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        **{"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "error": None, "output": output},
        **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
        "status": "incomplete" if finish else "completed",
        "incomplete_details": finish and {"reason": finish},
        "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15, **details, **usage},
    }


FORMATS = {"openai": openai_reply, "anthropic": anthropic_reply, "google": google_reply, "ollama": ollama_reply}
REPLIES = {
    "/chat/completions": openai_reply,
    "/responses": responses_reply,
    "/v1/messages": anthropic_reply,
    ":generateContent": google_reply,
    "/api/chat": ollama_reply,
}


def last_text(body):
    last = (body.get("messages") or body.get("contents") or body.get("input") or [{}])[-1]
    if not isinstance(last, dict):
        return last
    return last["parts"][-1].get("text") if "parts" in last else last.get("content")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = last_text(body)
        request = SimpleNamespace(path=self.path, headers=self.headers, body=body, text=text, peer=self.client_address)
        self.server.requests.append(request)
        answer = self.server.script(request)
        if isinstance(answer, str):
            answer = next(reply for ending, reply in REPLIES.items() if ending in self.path)(answer)
        with suppress(OSError):
            if callable(answer):
                self.close_connection = True
                answer(self.wfile)
            else:
                self.send(*(answer if isinstance(answer, tuple) else (200, answer)))

    def send(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """``script(request)`` gives text, a body, ``(status, body[, headers])``, or a function that writes raw bytes."""

    request_queue_size = 256

    def __init__(self, handler=Handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda request: request.text if isinstance(request.text, str) else "ok"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def provider(self, kind="openai", **keys):
        return {"type": kind, "model": "m", "base_url": self.url, **keys}

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
