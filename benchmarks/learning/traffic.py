"""Labelled questions, in the orders and mixes that try learning hardest."""

import csv
import random
from typing import NamedTuple

_WAVES = 7
_CITIES = [
    "Paris",
    "Rome",
    "Berlin",
    "Madrid",
    "Oslo",
    "Lisbon",
    "Vienna",
    "Prague",
    "Dublin",
    "Athens",
    "Warsaw",
    "Zurich",
    "London",
    "Milan",
    "Porto",
    "Riga",
]
_FEATURES = (
    *("contactless payments", "online payments", "notifications", "the overdraft", "cash withdrawals"),
    *("payments abroad", "auto top-up", "paper statements", "face unlock", "round-ups", "dark mode"),
)
_ORDERS = (
    "Where is my order {}?",
    "What is the status of order {}?",
    "Has order {} shipped yet?",
    "track order {}",
)
_ROUTES = ("Flights from {} to {}", "How do I get from {} to {}?", "is there a way to travel from {} to {}")
_SWITCHES = ("How do I {} {}?", "I want to {} {}", "Can you {} {} for me?", "{} {} please")
_VERBS = {"on": ("enable", "turn on", "activate"), "off": ("disable", "turn off", "deactivate")}


class Question(NamedTuple):
    text: str
    topic: str  # Questions with one topic have one answer.
    look_alike: bool = False


def read_questions(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Question(row["text"], row["intent"]) for row in rows]


def shuffled(questions, seed):
    return random.Random(seed).sample(questions, len(questions))


def in_waves(questions, seed):
    """A seventh of the topics at a time, which then never come back."""
    topics = shuffled(sorted({each.topic for each in questions}), seed)
    wave = {topic: place % _WAVES for place, topic in enumerate(topics)}
    return sorted(shuffled(questions, seed), key=lambda each: wave[each.topic])


def with_look_alikes(questions, seed, count=2000):
    draws = random.Random(seed)
    return shuffled([*questions, *(_look_alike(draws) for _ in range(count))], seed)


def never_repeating(questions, seed):
    """The same words, each needing an answer of its own: the hardest case, since all are close."""
    distinct = sorted({each.text for each in questions})
    return [Question(text, str(place)) for place, text in enumerate(shuffled(distinct, seed))]


def _look_alike(draws):
    match draws.randrange(3):
        case 0:
            number = draws.randrange(10_000, 11_000)
            return Question(draws.choice(_ORDERS).format(number), f"order {number}", True)
        case 1:
            start, end = draws.sample(_CITIES, 2)
            text = draws.choice(_ROUTES).format(start, end)
            return Question(text.lower() if draws.random() < 0.3 else text, f"{start} to {end}", True)
    state, feature = draws.choice(list(_VERBS)), draws.choice(_FEATURES)
    text = draws.choice(_SWITCHES).format(draws.choice(_VERBS[state]), feature)
    return Question(text, f"{feature} {state}", True)
