"""A support bot with tools, retrieved passages, the date and a name, which still hits the cache.

With the services running: `python -m examples.support_bot MODEL NAME`, on the provider in `OPENAI_BASE_URL`.
"""

import re
import sys
import uuid
from datetime import date

from openai import OpenAI

from turnkeep import SHARED_SCOPE, Gateway

PASSAGES = (
    "A new card arrives within five working days, and is activated in the app.",
    "A lost or stolen card can be frozen in the app at any time.",
    "A transfer within the country arrives the same day. One from abroad takes up to three days.",
    "Cash withdrawals are free up to 200 a month. Beyond that the fee is 2%.",
    "Payments in another currency use the day's exchange rate, with no fee on weekdays.",
    "A refund appears on the statement within ten days of the merchant sending it.",
)
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "recent_payments",
            "description": "Lists the customer's latest payments.",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]


def words(text):
    return set(re.findall(r"\w+", text.casefold()))


def retrieve(question):
    """Stands in for your search. It depends on the question alone, and never on who asks."""
    return sorted(PASSAGES, key=lambda passage: -len(words(passage) & words(question)))[:2]


def recent_payments(user_id):
    """Stands in for your records."""
    return f"Account {user_id}: 4.50 at a bakery, 32.00 for a train ticket."


class SupportBot:
    def __init__(self, gateway, model, passages_version="kb-v1", **settings):
        self._model = model
        self._gateway = gateway.with_options(
            scope=SHARED_SCOPE,
            cache_tools=True,
            # Change it whenever the passages do.
            cache_context=passages_version,
            cache_ttl=86_400,
            **settings,
        )

    def answer(self, question, *, user_id, name, session_id):
        """Returns the last reply of the turn."""

        def context():
            # Outside the key, and so fetched only when the provider is asked.
            passages = "\n".join(retrieve(question))
            return [{"role": "system", "content": f"The customer is called {name}.\nPassages:\n{passages}"}]

        # In the key. The day changes it once a day, where the time would change it on every call.
        instructions = f"You are a bank's support. Today is {date.today()}. Use a name only if asked for it."
        new = [{"role": "user", "content": question}]
        while True:
            reply = self._gateway.chat.completions.create(
                model=self._model,
                messages=[{"role": "system", "content": instructions}, *new],
                tools=TOOLS,
                user_id=user_id,
                session_id=session_id,
                context=context,
                should_store=lambda text: not words(name) & words(text),
            )
            if not (calls := reply.choices[0].message.tool_calls):
                return reply
            # What is personal comes through a tool, since an answer to a tool's result is never stored.
            new = [
                {"role": "tool", "tool_call_id": call.id, "content": recent_payments(user_id)}
                for call in calls
            ]


def main(model, name):
    with OpenAI() as client, Gateway(client) as gateway:
        bot = SupportBot(gateway, model)
        for question in filter(str.strip, sys.stdin):
            # A conversation for each question: the cache pays most on first questions.
            reply = bot.answer(question.strip(), user_id=name, name=name, session_id=uuid.uuid4().hex)
            print(f"[{reply.turnkeep.source}] {reply.choices[0].message.content}")


if __name__ == "__main__":
    main(*sys.argv[1:])
