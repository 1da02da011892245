"""A local HTTP server that speaks Chat Completions, for when there is no model to talk to."""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(model, message, finish_reason="stop"):
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "system_fingerprint": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 7, "total_tokens": 19},
    }


def chunks(whole, with_usage=False):
    """The completion as a stream: a word at a time, and each call's arguments in two halves."""
    head = {key: value for key, value in whole.items() if key not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for choice in whole["choices"]:
        for delta in _deltas(choice["message"]):
            yield head | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
        last = {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}
        yield head | {"choices": [last]}
    if with_usage:
        yield head | {"choices": [], "usage": whole["usage"]}


def _deltas(message):
    yield {"role": "assistant"}
    for key, text in message.items():
        if key != "role" and isinstance(text, str):
            yield from ({"role": "assistant", key: word} for word in re.findall(r"\S+\s*|\s+", text))
    for index, call in enumerate(message.get("tool_calls") or ()):
        arguments = call["function"]["arguments"]
        half = len(arguments) // 2
        start = call | {"index": index, "function": call["function"] | {"arguments": arguments[:half]}}
        yield {"tool_calls": [start]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[half:]}}]}


class Exchange(BaseHTTPRequestHandler):
    """One request, and the ways to answer it."""

    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            self.server.respond(self)
        except ConnectionError:
            self.close_connection = True

    def send_json(self, value, status=200, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("X-Request-Id", "req-scripted")
        for name, text in (headers or {}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(data)

    def send_events(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if isinstance(event, dict) and "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """Serves on a free loopback port inside `with`. A subclass defines `respond(exchange)`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
