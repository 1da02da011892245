import json

import openai
import pytest

from examples.endpoint import Endpoint


class ResponsesProvider(Endpoint):
    """Speaks the Responses API. `seen` has each request's input after the turns that it continues."""

    def __init__(self):
        super().__init__()
        self.seen = []
        self._kept = {}

    def respond(self, exchange):
        body = exchange.body
        self.seen.append(self._kept.get(body.get("previous_response_id"), []) + body["input"])
        number = len(self.seen)
        text = {"type": "output_text", "text": f"answer {number}", "annotations": []}
        answer = {"type": "message", "id": f"msg_a{number}", "role": "assistant", "content": [text]}
        self._kept[f"resp_{number}"] = [*self.seen[-1], answer]
        head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
        exchange.send_json(head | {"status": "completed", "output": [answer | {"status": "completed"}]})

    @property
    def last_texts(self):
        contents = [item.get("content", json.dumps(item)) for item in self.seen[-1]]
        return [each if isinstance(each, str) else each[0]["text"] for each in contents]

    def async_client(self):
        return openai.AsyncOpenAI(base_url=self.base_url, api_key="scripted", max_retries=0)


@pytest.fixture
def responses():
    with ResponsesProvider() as running:
        yield running
