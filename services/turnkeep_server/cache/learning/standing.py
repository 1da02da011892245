"""What a pool's evidence allows. It follows from the records alone, so replicas agree on it."""

import math

import numpy as np

from turnkeep_server.cache.learning.evidence import AUDIT_RATE, Kind, Records
from turnkeep_server.cache.learning.risk import RiskModel

_CONTROLS_NEEDED = 8
_CONTROLS_COUNTED = 20
_CONTROLS_FAILED = 0.25  # The share that a judge may fail: a distant prompt can have the same answer.
_FAILED_IN_A_ROW = 3
_OVERSPEND = 3  # Audits are watched for a wrong rate of this many budgets,
_ALARM = math.log(1000)  # until that explains them a thousand times better than the budget does.


class Standing:
    def __init__(self, records: Records, *, controlled: bool) -> None:
        """`controlled` is False where equal answers decide, and there is no judge to check."""
        failed = records["wrong"][records["kind"] == Kind.CONTROL][-_CONTROLS_COUNTED:]
        self.untested = controlled and len(failed) < _CONTROLS_NEEDED
        self.disbelieved = (
            controlled
            and not self.untested
            and bool(failed.mean() > _CONTROLS_FAILED or failed[-_FAILED_IN_A_ROW:].all())
        )
        # A failed control question is followed by another at once.
        self.in_doubt = bool(failed[-1:].any())
        verdicts = _vouched_for(records)
        start = _start_of_last_overspend(verdicts)
        self.overspent = start is not None
        verdicts = verdicts[start:]
        self.verdicts = len(verdicts)
        self.model = RiskModel(verdicts)

    @property
    def believed(self) -> bool:
        return not (self.untested or self.disbelieved)


def _vouched_for(records: Records) -> Records:
    """The verdicts, bar those that the judge gave just before failing a control question."""
    is_control = records["kind"] == Kind.CONTROL
    next_control_failed = np.append(records["wrong"][is_control], False)[np.cumsum(is_control)]
    kept: Records = records[~is_control & (~next_control_failed | (records["kind"] == Kind.REPORT))]
    return kept


def _start_of_last_overspend(verdicts: Records) -> int | None:
    """Page's cumulative sum over audits and reports. Evidence from before a change no longer holds."""
    places = np.flatnonzero(verdicts["kind"] != Kind.MISS)
    checked = verdicts[places]
    budget = np.clip(checked["budget"], 1e-4, 0.99)
    overspent = np.minimum(_OVERSPEND * budget, (1 + budget) / 2)
    steps = np.log(np.where(checked["wrong"], overspent / budget, (1 - overspent) / (1 - budget)))
    steps *= np.where(checked["kind"] == Kind.REPORT, AUDIT_RATE, 1)
    found, began, total = None, 0, 0.0
    for place, step in zip(places.tolist(), steps.tolist(), strict=True):
        if total == 0:
            began = place
        total = max(total + step, 0)
        if total > _ALARM:
            found, total = began, 0
    return found
