"""Splits a stretch of transcript into units: what a window keeps or drops whole."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from turnkeep.v1.message_pb2 import Message

# A call is given up after this many other messages, so that no window has to search a whole session.
PATIENCE = 100


@dataclass(slots=True)
class Unit:
    messages: list[Message]
    missing: Counter[str] | None = None  # Calls without a result yet; None if it has no calls.
    broken: bool = False  # No result could make it valid.
    clock: int = 0  # How many messages, results aside, had come by its last call.
    waiting: bool = False  # Whether a result after this stretch could still join it.

    @property
    def sequence(self) -> int:
        return self.messages[0].sequence

    @property
    def complete(self) -> bool:
        return not self.missing and not self.broken


@dataclass(slots=True)
class Grouping:
    units: list[Unit]
    clock: int  # How many messages there were, results aside.


def is_pinned(message: Message) -> bool:
    return message.role in ("system", "developer") and not any(
        part.HasField("tool_call") or part.HasField("tool_result") for part in message.parts
    )


def matches(message: Message, role: str, author_name: str) -> bool:
    return role in ("", message.role) and author_name in ("", message.author_name)


def group(messages: Iterable[Message]) -> Grouping:
    grouper = Grouper()
    grouper.add(messages)
    return Grouping(grouper.finish(), grouper.clock)


class Grouper:
    """Takes messages oldest first. Units come in order of their first message.

    Pinned messages, and results without a call, are in none.
    """

    def __init__(self) -> None:
        self.clock = 0
        self._units: list[Unit] = []
        self._callers: dict[str, Unit] = {}
        self._reasoning: list[Message] = []
        self._run: Unit | None = None  # The unit that an adjacent call would join.

    def add(self, messages: Iterable[Message]) -> None:
        units, callers, reasoning, run, clock = (
            self._units,
            self._callers,
            self._reasoning,
            self._run,
            self.clock,
        )
        for message in messages:
            kinds = [part.WhichOneof("content") for part in message.parts]
            role = message.role
            has_calls, has_results = "tool_call" in kinds, "tool_result" in kinds
            if role in ("system", "developer") and not has_calls and not has_results:
                continue
            if not has_calls and (has_results or role == "tool"):
                run = None
                _pair(message, callers, clock)
                continue
            clock += 1
            if "reasoning" in kinds and len(set(kinds)) == 1:
                reasoning.append(message)
                continue
            if has_calls:
                if run is None:
                    units.append(run := Unit([]))
                run.messages += [*reasoning, message]
                run.clock = clock
                _add_calls(run, message, callers)
                run = None if has_results else run
            elif reasoning and role == "assistant":
                # Some providers refuse reasoning without what follows it, and calls without their reasoning.
                units.append(run := Unit([*reasoning, message]))
            else:
                if reasoning:
                    units.append(Unit(reasoning))
                units.append(Unit([message]))
                run = None
            reasoning = []
        self._reasoning, self._run, self.clock = reasoning, run, clock

    def take_settled(self) -> list[Unit]:
        """Gives up the leading units that no later message could change."""
        count = 0
        for unit in self._units:
            if unit is self._run or (unit.missing and self.clock - unit.clock <= PATIENCE):
                break
            count += 1
        settled, self._units = self._units[:count], self._units[count:]
        kept = set(map(id, self._units))
        self._callers = {call_id: unit for call_id, unit in self._callers.items() if id(unit) in kept}
        return settled

    def finish(self) -> list[Unit]:
        if self._reasoning:
            self._units.append(Unit(self._reasoning))
        for call_id, unit in self._callers.items():
            if unit.missing and call_id in unit.missing:
                unit.waiting = self.clock - unit.clock <= PATIENCE
        return self._units


def _results(message: Message) -> Counter[str]:
    return Counter(part.tool_result.call_id for part in message.parts if part.HasField("tool_result"))


def _add_calls(unit: Unit, message: Message, callers: dict[str, Unit]) -> None:
    calls = Counter(part.tool_call.id for part in message.parts if part.HasField("tool_call"))
    for call_id in calls:
        earlier = callers.get(call_id, unit)
        if earlier is not unit and earlier.missing and call_id in earlier.missing:
            earlier.broken = True
        callers[call_id] = unit
    # A tool that the provider ran has its result beside its call.
    results = _results(message)
    unit.broken |= not results <= calls
    if unit.missing is None:
        unit.missing = Counter()
    unit.missing.update(calls - results)


def _pair(message: Message, callers: dict[str, Unit], clock: int) -> None:
    results = _results(message)
    unit = callers.get(next(iter(results))) if results else None
    if unit is None or unit.missing is None or clock - unit.clock > PATIENCE:
        return
    if all(
        callers.get(call_id) is unit and count <= unit.missing[call_id] for call_id, count in results.items()
    ):
        unit.messages.append(message)
        for call_id, count in results.items():
            unit.missing[call_id] -= count
            if not unit.missing[call_id]:
                del unit.missing[call_id]
