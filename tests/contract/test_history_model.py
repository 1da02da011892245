"""Random operations on a real store, held against plain lists and dicts."""

import copy
import uuid
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.messages import fails, pages, say, texts, transcript

NAMES = st.tuples(st.sampled_from(["", "u"]), st.sampled_from(["a", "b"]))
SEQUENCES = st.integers(1, 8)
MESSAGES = st.lists(
    st.tuples(st.sampled_from(["user", "user", "system"]), st.text("xy", max_size=2)), max_size=3
)


@dataclass
class Model:
    log: list = field(default_factory=list)  # (sequence, role, text)
    last: int = 0
    state: dict = field(default_factory=dict)
    covered: int = 0
    writes: list = field(default_factory=list)  # (request, outcome)
    labels: dict = field(default_factory=dict)

    def remove(self, doomed):
        if any(doomed(n) and n <= self.covered for n, _, _ in self.log):
            self.covered = 0
        self.log = [each for each in self.log if not doomed(each[0])]

    def window(self, size):
        recent = [each for each in self.log if each[1] != "system" and each[0] > self.covered][-size:]
        summary = [(self.covered + 0.5, "", "gist")] if self.covered else []
        return [text for _, _, text in sorted(recent + summary + [e for e in self.log if e[1] == "system"])]


def named(name):
    return {"user_id": name[0], "session_id": name[1]}


class Sessions(RuleBasedStateMachine):
    def __init__(self, history):
        super().__init__()
        self.history = history.with_options(tenant=uuid.uuid4().hex)
        self.sessions = {}  # In order of latest message.
        self.user_state = {}  # Of the user `u`.

    def pick(self, data):
        return data.draw(st.sampled_from(sorted(self.sessions)))

    @rule(name=NAMES, messages=MESSAGES, key=st.sampled_from("kl"), replace=st.none() | st.none() | SEQUENCES)
    def append(self, name, messages, key, replace):
        model = self.sessions.setdefault(name, Model())
        request = named(name) | {
            "messages": [
                say(text, role, generation={"usage": {"input_tokens": len(text)}}) for role, text in messages
            ],
            "set_state": {key: str(model.last)},
            "replace_from_sequence": replace,
            "request_id": uuid.uuid4().hex,
        }
        outcome = self.history.append_messages(**request)
        assert outcome.first_sequence == (model.last + 1 if messages else 0)
        model.remove(lambda n: replace is not None and n >= replace)
        model.log += [(model.last + 1 + index, *message) for index, message in enumerate(messages)]
        model.state |= request["set_state"]
        model.last += len(messages)
        model.writes.append((request, outcome))
        if messages:
            self.sessions[name] = self.sessions.pop(name)

    @precondition(lambda self: self.sessions)
    @rule(data=st.data())
    def retry_and_write_with_a_stale_etag(self, data):
        name = self.pick(data)
        writes = self.sessions[name].writes
        if writes:
            request, first = data.draw(st.sampled_from(writes))
            again = self.history.append_messages(**request)
            assert (again.replayed, again.etag, again.last_sequence) == (
                True,
                first.etag,
                first.last_sequence,
            )
        with fails("ETAG_MISMATCH"):
            stale = writes[0][1].etag if len(writes) > 1 else "absent"
            self.history.append_messages(**named(name), messages=[say("late")], etag=stale)

    @precondition(lambda self: self.sessions)
    @rule(data=st.data(), sequences=st.sets(SEQUENCES, min_size=1, max_size=2), key=st.sampled_from("kl"))
    def delete_messages_and_a_key(self, data, sequences, key):
        name = self.pick(data)
        model = self.sessions[name]
        held = len(model.log)
        model.remove(sequences.__contains__)
        model.state.pop(key, None)
        assert self.history.delete_messages(**named(name), sequences=sequences).deleted_count == held - len(
            model.log
        )
        self.history.update_session(**named(name), remove_state=[key])

    @precondition(lambda self: self.sessions)
    @rule(data=st.data(), through=SEQUENCES)
    def summarise(self, data, through):
        name = self.pick(data)
        model = self.sessions[name]
        if model.last:
            model.covered = min(through, model.last)
            summary = {"message": say("gist"), "through_sequence": model.covered}
            etag = self.history.get_window(**named(name)).etag
            self.history.save_summary(**named(name), summary=summary, source_etag=etag)

    @precondition(lambda self: self.sessions)
    @rule(data=st.data(), new_id=st.sampled_from("bc"), through=SEQUENCES)
    def fork(self, data, new_id, through):
        name = self.pick(data)
        request = named(name) | {"new_session_id": new_id, "through_sequence": through}
        if (name[0], new_id) in self.sessions:
            with fails("SESSION_EXISTS"):
                self.history.fork_session(**request)
            return
        self.history.fork_session(**request)
        source = self.sessions[name]
        self.sessions[name[0], new_id] = Model(
            [each for each in source.log if each[0] <= through],
            min(source.last, through),
            copy.copy(source.state),
            source.covered if source.covered <= through else 0,
            labels=copy.copy(source.labels),
        )

    @precondition(lambda self: len(self.sessions) > 1)
    @rule(name=NAMES, whole_user=st.booleans())
    def delete(self, name, whole_user):
        if whole_user and name[0]:
            doomed = [each for each in self.sessions if each[0] == name[0]]
            assert self.history.delete_user(user_id=name[0]).deleted_count == len(doomed)
            self.user_state = {}
        else:
            doomed = [name] if name in self.sessions else []
            assert self.history.delete_session(**named(name)).deleted == bool(doomed)
        for each in doomed:
            del self.sessions[each]

    @rule(name=NAMES, project=st.sampled_from("pq"))
    def create_or_label(self, name, project):
        labels = {"project": project}
        if name in self.sessions:
            with fails("SESSION_EXISTS"):
                self.history.create_session(**named(name))
            self.history.update_session(**named(name), set_labels=labels)
        else:
            self.history.create_session(**named(name), labels=labels)
        self.sessions.setdefault(name, Model()).labels = labels

    @rule(key=st.sampled_from("kl"), value=st.sampled_from(["1", "2", None]), whole=st.booleans())
    def change_the_users_state(self, key, value, whole):
        if value:
            self.history.update_user_state(user_id="u", set_state={key: value})
            self.user_state[key] = value
        elif whole:
            self.history.delete_user_state(user_id="u")
            self.user_state = {}
        else:
            self.history.update_user_state(user_id="u", remove_state=[key])
            self.user_state.pop(key, None)

    @rule()
    def labels_totals_searches_and_the_users_state_agree(self):
        listing = self.history.list_sessions(all_users=True, labels={"project": "p"}, fields_version=2)
        assert [
            ((s.user_id, s.session_id), s.usage.provider.input_tokens) for s in listing.sessions[::-1]
        ] == [
            (name, sum(len(text) for _, _, text in model.log))
            for name, model in self.sessions.items()
            if model.labels == {"project": "p"}
        ]
        found = pages(self.history.search_messages, user_id="u", query="X", page_size=3)
        assert sorted(
            (match.session_id, match.sequence) for page in found for match in page.matches
        ) == sorted(
            (name[1], n)
            for name, model in self.sessions.items()
            for n, _, text in model.log
            if name[0] and "x" in text
        )
        assert self.history.get_user_state(user_id="u").state == self.user_state

    def teardown(self):
        self.labels_totals_searches_and_the_users_state_agree()

    @invariant()
    def the_store_agrees(self):
        listing = pages(self.history.list_sessions, all_users=True, page_size=3)
        listed = [((s.user_id, s.session_id), s.message_count) for page in listing for s in page.sessions]
        assert listed[::-1] == [(name, len(model.log)) for name, model in self.sessions.items()]
        for name, model in self.sessions.items():
            stored = transcript(self.history, name[1], user_id=name[0])
            assert [(m.sequence, m.role, m.parts[0].text) for m in stored] == model.log
            window = self.history.get_window(**named(name), max_messages=2)
            assert (texts(window.messages), window.state) == (model.window(2), model.state)


def test_the_store_behaves_as_a_plain_model_does(history):
    run_state_machine_as_test(
        lambda: Sessions(history), settings=settings(max_examples=8, stateful_step_count=25)
    )
