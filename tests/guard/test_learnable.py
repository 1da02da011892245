"""What an entry must pass before learned evidence may serve it. The pairs are model-labelled."""

import pytest

from turnkeep.v1.cache_pb2 import GUARD_MODE_LENIENT, GUARD_MODE_STRICT, RefusalReason
from turnkeep_server.cache.guard import Pair, check, check_learnable

LOOK_ALIKES = [
    ("identifier", "Where is order 48213?", "Has order 48231 been sent yet?"),
    ("direction", "Flights from Paris to Rome", "I need a flight from Rome to Paris"),
    ("name", "flights from paris to rome", "flights from paris to madrid"),
    ("negation", "Why was I charged?", "Why was I not charged?"),
    ("opposite", "How do I enable sync?", "What is the way to disable sync?"),
    ("opposite", "How do I turn on alerts?", "How can I deactivate alerts?"),
    ("opposite", "How do I turn dark mode on?", "How do I turn dark mode off?"),
    ("opposite", "Turn my alerts off", "How do I enable my alerts?"),
    ("opposite", "How do I opt in to emails?", "How do I opt out of emails?"),
    ("opposite", "Raise my limit", "I want my limit reduced"),
    ("opposite", "enable kubectl zsh autocompl", "disable kubectl zsh autocompl"),
    ("number", "¿Dónde está el pedido 7001?", "¿Cuándo llega mi pedido 7002?"),
    ("number", "订单7001在哪里", "我的订单7002到哪了"),
    ("identifier", "Wo ist die Sendung AB-12?", "Wo bleibt meine Sendung AB-13?"),
    ("identifier", "Que fait `a or b` ici ?", "Que fait `b or a` ici ?"),
    ("symbol", "¿Cuánto es 6 + 2?", "¿Cuánto es 6 * 2?"),
    ("direction", "Vuelos de Madrid a Lima", "Busco vuelos baratos de Lima a Madrid"),
    ("direction", "从北京到上海的航班", "请查从上海到北京的航班"),
    ("name", "Vuelos de Madrid a Lima", "Vuelos de Madrid a Quito"),
]
PARAPHRASES = [
    ("How do I get my money back?", "How do I get a refund?"),
    ("My parcel is late", "When will the delivery get here?"),
    ("¿Cómo cambio mi contraseña?", "Quiero cambiar la contraseña"),
    ("Wie ändere ich mein Passwort?", "Wo kann ich das Kennwort ändern?"),
    ("Où est l'ordre 7001 ?", "Qu'est devenu mon ordre 7001 ?"),
    ("订单7001在哪里", "我的订单7001到哪了"),
    ("मेरा कार्ड कहाँ है", "मेरा कार्ड कब आएगा।"),
]


@pytest.mark.parametrize(("reason", "a", "b"), LOOK_ALIKES)
def test_a_look_alike_is_refused_whichever_was_cached(reason, a, b):
    expected = RefusalReason.Value(f"REFUSAL_REASON_{reason.upper()}")
    assert check_learnable(a, b).reason == check_learnable(b, a).reason == expected


@pytest.mark.parametrize(("a", "b"), PARAPHRASES)
def test_a_paraphrase_that_strict_refuses_is_left_to_the_evidence(a, b):
    assert check(a, b, GUARD_MODE_STRICT)
    assert check_learnable(a, b) is None


def test_a_pair_read_once_gives_the_verdicts_of_separate_checks():
    read_apart = (
        ("Who is the founder of Lego?", "Who founded Lego?"),
        ("Why has it failed?", "Why did it not?"),
    )
    for *_, a, b in (*LOOK_ALIKES, *PARAPHRASES, *read_apart):
        pair = Pair(a, b)
        assert pair.check(GUARD_MODE_STRICT) == check(a, b, GUARD_MODE_STRICT)
        assert pair.check_learnable() == check_learnable(a, b)
        assert pair.check(GUARD_MODE_LENIENT) == check(a, b, GUARD_MODE_LENIENT)
