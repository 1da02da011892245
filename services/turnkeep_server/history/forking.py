"""Copies a session, a page at a time."""

from functools import partial

from turnkeep.v1.history_pb2 import ForkSessionRequest
from turnkeep_server.history import etags, transcript
from turnkeep_server.history.decoding import head_of, state_of, summary_of
from turnkeep_server.history.draft import Draft, already_exists, not_found
from turnkeep_server.history.staging import Sessions, Staging
from turnkeep_server.history.stores.interface import MAX_SEQUENCE, Query, SessionKey
from turnkeep_server.history.writer import ResponseFields


def fork(
    sessions: Sessions, key: SessionKey, request: ForkSessionRequest, draft: Draft, pieces: Staging
) -> ResponseFields:
    if draft.snapshot:
        raise already_exists("new_session_id")
    snapshot = sessions.read(key, Query(state=True, summary=True))
    if snapshot is None:
        raise not_found()
    source = head_of(snapshot.head)
    etags.check_etag(request.etag, source.etag)
    asked = request.through_sequence if request.HasField("through_sequence") else MAX_SEQUENCE
    through = min(asked, source.last_sequence)
    pieces.add((), state_of(snapshot))
    for messages in transcript.pages(partial(sessions.read, key), source, before=through + 1):
        pieces.add(draft.count_in(messages), {})
    draft.head.last_sequence = through
    draft.head.title = source.title
    draft.head.labels.update(source.labels)
    draft.head.forked_from.session_id = key.session_id
    draft.head.forked_from.through_sequence = through
    draft.restart_ttl(source.ttl.ToMilliseconds())
    if (summary := summary_of(snapshot)) and summary.through_sequence <= through:
        draft.set_summary(summary)
    return {"message_count": draft.head.message_count}
