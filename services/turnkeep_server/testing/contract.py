"""What the service relies on in a store."""

import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from turnkeep_server.stores import (
    MAX_SEQUENCE,
    RECEIPTS_KEPT,
    Change,
    HistoryStore,
    Position,
    Query,
    SessionKey,
    Span,
    now_us,
)
from turnkeep_server.testing.session_model import SessionModel, summary_saying

_EVERYTHING = Query(Span(), pinned=True, state=True, summary=True, sequences=(1, MAX_SEQUENCE), receipt="r")
_ODD = "nul \0 quote ' slash / 😀 {tag} %s"


def _filled(store: HistoryStore, model: SessionModel) -> SessionModel:
    summary = summary_saying(_ODD)
    change = model.change(["!rules", _ODD], set_state={_ODD: '"é"'}, summary=summary, receipt=("r", "first"))
    return model.commit(store, change)


def _holds(store: HistoryStore, model: SessionModel) -> None:
    assert store.read(model.key, _EVERYTHING) == model.answer(_EVERYTHING)


class HistoryStoreContract:
    """Subclass it as `Test...`, with a fixture `store` that gives your store, open.

    Each test keeps to tenants of its own, so the tests can share one store.
    """

    @pytest.fixture
    def key(self) -> SessionKey:
        return SessionKey(uuid.uuid4().hex, "user", "session")

    def test_an_unknown_session_is_absent(self, store: HistoryStore, key: SessionKey) -> None:
        store.ping()
        assert store.read(key, _EVERYTHING) is None
        assert not store.commit(key, SessionModel(key, revision="unknown").change(["hi"]))
        assert not store.delete(key, None)
        assert store.delete_user(key.tenant, key.user_id) == 0
        assert not store.list_heads(key.tenant, None, None, 10)

    def test_names_that_look_alike_are_different_sessions(self, store: HistoryStore, key: SessionKey) -> None:
        names = [
            ("", "a:b"),
            ("a", "b"),
            ("a:", "b"),
            ("A", "b"),
            ("a", ""),
            (_ODD, _ODD),
            ("../a", "é" * 256),
        ]
        keys = [SessionKey(tenant, *name) for name in names for tenant in (key.tenant, f"{key.tenant}:")]
        for model in [_filled(store, SessionModel(each)) for each in keys]:
            _holds(store, model)

    def test_any_query_after_any_changes_gets_what_a_plain_model_gives(
        self, store: HistoryStore, key: SessionKey
    ) -> None:
        choose, model = random.Random(1), SessionModel(key)
        for step in range(40):
            held, keys = [record.sequence for record in model.records], choose.sample("klmn", 4)
            change = model.change(
                [choose.choice("!xy") * choose.randint(1, 40) for _ in range(choose.randint(0, 4))],
                remove=sorted(choose.sample(held, min(len(held), choose.choice([0, 0, 1, 2])))),
                set_state=dict.fromkeys(keys[: choose.randint(0, 2)], str(step)),
                remove_state=keys[2 : choose.randint(2, 3)],
                summary=choose.choice([None, None, b"", summary_saying(str(step))]),
                receipt=choose.choice([None, (f"r{step}", f"outcome {step}")]),
            )
            model.commit(store, change)
            for _ in range(5):
                low, high = sorted(choose.randint(0, model.last_sequence + 2) for _ in range(2))
                limits = choose.choice([None, 1, 2, 5]), choose.choice([None, 1, 60, 200])
                query = Query(
                    messages=choose.choice([None, *(Span(low, high, way, *limits) for way in (False, True))]),
                    pinned=choose.random() < 0.5,
                    state=choose.random() < 0.5,
                    summary=choose.random() < 0.5,
                    sequences=choose.choice([None, (low, high)]),
                    receipt=choose.choice([None, f"r{choose.randint(0, step)}"]),
                )
                assert store.read(key, query) == model.answer(query)

    def test_a_change_whose_precondition_fails_changes_nothing(
        self, store: HistoryStore, key: SessionKey
    ) -> None:
        model = _filled(store, SessionModel(key))
        change = model.change(["late"], remove=[1], set_state={"k": "1"}, summary=b"")
        assert not store.commit(key, replace(change, expected_revision=None))
        assert not store.commit(key, replace(change, expected_revision="stale"))
        assert not store.commit(key, replace(change, receipt=("r", "second")))
        assert not store.delete(key, "stale")
        _holds(store, model)

    @pytest.mark.parametrize("exists", [False, True])
    def test_of_racing_changes_one_lands(self, store: HistoryStore, key: SessionKey, exists: bool) -> None:
        model = _filled(store, SessionModel(key)) if exists else SessionModel(key)
        changes = [model.change([str(number)], set_state={str(number): "1"}) for number in range(8)]
        together = threading.Barrier(len(changes))

        def race(change: Change) -> bool:
            together.wait()
            return store.commit(key, change)

        with ThreadPoolExecutor(len(changes)) as pool:
            [winner] = [each for each, landed in zip(changes, pool.map(race, changes), strict=True) if landed]
        stored = store.read(key, _EVERYTHING)
        assert stored is not None
        assert (stored.revision, stored.state) == (winner.revision, model.state | dict(winner.set_state))
        assert stored.messages == [record.data for record in (*model.records, *winner.add)]

    def test_a_read_is_one_view_while_changes_land(self, store: HistoryStore, key: SessionKey) -> None:
        model = SessionModel(key)
        model.commit(store, model.change(["0"], set_state={"last": "1"}))

        def write() -> None:
            for last in range(1, 40):
                model.commit(store, model.change(["next"], remove=[last], set_state={"last": str(last + 1)}))

        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write)
            while not writing.done():
                stored = store.read(key, _EVERYTHING)
                assert stored is not None
                assert (stored.sequences, len(stored.messages)) == ([int(stored.state["last"])], 1)
            writing.result()

    def test_large_changes_and_numbers_stay_exact(self, store: HistoryStore, key: SessionKey) -> None:
        model = SessionModel(key, last_sequence=MAX_SEQUENCE - 2001)
        state = {str(number): "1" for number in range(1000)}
        model.commit(store, model.change(["x" * 3_000_000, *["!y"] * 1000], set_state=state))
        numbers = [record.sequence for record in model.records[2:]]
        model.commit(store, model.change(["z"] * 1000, remove=numbers, remove_state=list(state)[1:]))
        _holds(store, model)

    def test_only_the_latest_receipts_are_kept(self, store: HistoryStore, key: SessionKey) -> None:
        model = SessionModel(key)
        for number in range(RECEIPTS_KEPT + 1):
            model.commit(store, model.change(receipt=(str(number), "kept")))
        found = [store.read(key, Query(receipt=name)) for name in ("0", "1", str(RECEIPTS_KEPT))]
        assert [each and each.receipt for each in found] == [None, "kept", "kept"]

    @pytest.mark.parametrize("how", ["delete", "delete any", "delete user", "expire", "expire and sweep"])
    def test_a_session_that_has_gone_leaves_nothing_to_its_successor(
        self, store: HistoryStore, key: SessionKey, how: str
    ) -> None:
        model = _filled(store, SessionModel(key))
        if how == "delete user":
            assert store.delete_user(key.tenant, key.user_id) == 1
        elif how.startswith("delete"):
            assert store.delete(key, model.revision if how == "delete" else None)
        else:
            model.expire_us = now_us() - 1
            model.commit(store, model.change())
        if how.endswith("sweep"):
            store.sweep()
        assert store.read(key, Query()) is None
        assert not store.list_heads(key.tenant, key.user_id, None, 10)
        assert not store.commit(key, model.change(["late"]))
        assert not store.delete(key, model.revision)
        successor = SessionModel(key)
        successor.commit(store, successor.change(["new"]))
        store.sweep()
        _holds(store, successor)
        assert list(store.list_heads(key.tenant, None, None, 10)) == [successor.head]

    def test_staged_changes_add_up_and_are_erased_like_any_other(
        self, store: HistoryStore, key: SessionKey
    ) -> None:
        kept, erased = (
            SessionModel(each, -2, now_us() + 10**9) for each in (key, key._replace(user_id="other"))
        )
        for model in (kept, erased, kept):
            model.commit(
                store, model.change(["piece"], set_state={str(model.last_sequence): "1"}, staged=True)
            )
        assert list(store.list_heads(key.tenant, "other", None, 10)) == [erased.head]
        assert store.delete_user(key.tenant, "other") == 1
        assert store.read(erased.key, Query()) is None
        kept.last_message_us, kept.expire_us = 5, None
        _holds(store, kept.commit(store, kept.change(["last"])))

    def test_listings_run_from_the_greatest_position_down(self, store: HistoryStore, key: SessionKey) -> None:
        choose = random.Random(2)
        models = [
            _filled(store, SessionModel(SessionKey(key.tenant, choose.choice(["", "a", "b"]), str(number))))
            for number in range(30)
        ]
        for model in models:
            model.last_message_us = choose.choice([-2, -1, 0, 7, 7, 2**52])
            model.commit(store, model.change())
        _filled(store, SessionModel(SessionKey(f"{key.tenant}-other", "a", "0")))
        for user_id in (None, "", "a"):
            own = [each for each in models if user_id in (None, each.key.user_id)]
            expected = sorted(
                ((Position(each.last_message_us, each.key.digest), each.head) for each in own), reverse=True
            )
            for start in range(0, len(expected) + 1, 4):
                heads = store.list_heads(key.tenant, user_id, expected[start - 1][0] if start else None, 4)
                assert list(heads) == [head for _, head in expected[start : start + 4]]

    def test_deleting_a_user_counts_the_living_and_spares_others(
        self, store: HistoryStore, key: SessionKey
    ) -> None:
        for number in range(60):
            _filled(
                store, SessionModel(key._replace(session_id=str(number)), expire_us=1 if number % 2 else None)
            )
        others = [
            key._replace(user_id=""),
            key._replace(user_id="User"),
            key._replace(tenant=f"{key.tenant}-other"),
        ]
        spared = [_filled(store, SessionModel(each)) for each in others]
        assert store.delete_user(key.tenant, key.user_id) == 30
        assert not store.list_heads(key.tenant, key.user_id, None, 10)
        for model in spared:
            _holds(store, model)
