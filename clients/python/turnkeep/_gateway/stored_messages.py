"""The stored messages that go before a turn's new ones."""

from turnkeep._gateway.reducing import reduced
from turnkeep._gateway.session import Session
from turnkeep._gateway.summary import Summarizer
from turnkeep._gateway.windows import SummarizingWindow, Window, limits
from turnkeep.formats._outgoing import for_provider
from turnkeep.formats._shared import INSTRUCTION_ROLES
from turnkeep.v1.history_pb2 import GetWindowResponse
from turnkeep.v1.message_pb2 import Message


async def stored_messages(
    session: Session, policy: Window | SummarizingWindow, summarizer: Summarizer, provider_url: str
) -> tuple[list[Message], bool]:
    """The messages, and whether a limit left any out."""
    window = await session.read_window(**limits(policy))
    if window.truncated and isinstance(policy, SummarizingWindow):
        await summarizer.summarize(session, policy)
        # Read again whatever happened: a message that was deleted meanwhile must not be sent.
        window = await session.read_window(**limits(policy))
    messages = for_provider(window.messages, provider_url)
    question = None if _has_user(session.new) else await _latest_question(session, window, policy)
    if question and all(message.sequence != question.sequence for message in messages):
        _insert(messages, question)
    if isinstance(policy, Window) and policy.reducer:
        answers_calls = bool(session.pending_call_ids)
        messages = await reduced(session.history.io, policy.reducer, messages, answers_calls=answers_calls)
        # A question that the reducer rewrote stays as it was rewritten.
        if question and not _has_user(messages):
            _insert(messages, question)
    return messages, window.truncated


def _has_user(messages: list[Message]) -> bool:
    return any(message.role == "user" for message in messages)


async def _latest_question(
    session: Session, window: GetWindowResponse, policy: Window | SummarizingWindow
) -> Message | None:
    """What a tool loop or a regenerated answer serves. Without it the model cannot know its task."""
    messages = list(window.messages)
    if window.omitted and not (policy.whole_turns and _has_user(messages)):
        messages = list((await session.get_window(role="user", max_messages=1, ignore_summary=True)).messages)
    return next((message for message in reversed(messages) if message.role == "user"), None)


def _insert(messages: list[Message], question: Message) -> None:
    later = (
        index
        for index, message in enumerate(messages)
        if message.sequence > question.sequence and message.role not in INSTRUCTION_ROLES
    )
    messages.insert(next(later, len(messages)), question)
