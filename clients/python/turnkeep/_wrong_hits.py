"""Finds in a session what ReportWrongHit needs. It makes no calls, so sync and async callers share it."""

from typing import Any

from turnkeep._errors import InvalidInputError
from turnkeep.v1.history_pb2 import ListMessagesResponse
from turnkeep.v1.message_pb2 import Message

_PAGE_SIZE = 200


class AnswerSearch:
    """Reads a session backwards, to an answer and the user's message before it.

    search = AnswerSearch(user_id, session_id, sequence)
    while search.next_page:
        search.read(history.list_messages(**search.next_page))
    if search.report:
        cache.report_wrong_hit(**search.report)
    """

    def __init__(self, user_id: str | None, session_id: str, sequence: int) -> None:
        self._sequence = sequence
        self._answer: Message | None = None
        # The fields of the next ListMessages, or None once the search is over.
        self.next_page: dict[str, Any] | None = {
            "user_id": user_id,
            "session_id": session_id,
            "newest_first": True,
            "page_size": _PAGE_SIZE,
            "fields_version": 2,
        }
        # The fields of ReportWrongHit. It stays None if the answer never was in the cache.
        self.report: dict[str, Any] | None = None

    def read(self, page: ListMessagesResponse) -> None:
        for message in page.messages:
            if self._answer is None and message.sequence <= self._sequence:
                self._answer = self._checked(message)
                if not message.generation.entry_id:
                    self.next_page = None
                    return
            elif self._answer is not None and message.role == "user":
                entry_id = self._answer.generation.entry_id
                self.report = {"entry_id": entry_id, "prompt": message, "answer": self._answer}
                self.next_page = None
                return
        if not page.next_page_token:
            missing = "message" if self._answer is None else "user's message before message"
            raise InvalidInputError(f"The session has no {missing} {self._sequence}.")
        self.next_page = {**(self.next_page or {}), "page_token": page.next_page_token}

    def _checked(self, message: Message) -> Message:
        if message.sequence != self._sequence:
            raise InvalidInputError(f"The session has no message {self._sequence}.")
        if message.role != "assistant":
            raise InvalidInputError(
                f"Message {self._sequence} is not an answer: give an assistant's message."
            )
        return message
