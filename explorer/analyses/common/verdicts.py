"""The one rule behind every verdict: a result passes only if it beats every control that was run.

An analysis makes a `Check` for each of its controls. `judge` and `tally` turn checks into words.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from explorer.analyses.common import stats

FEWEST_DRAWS = round(1 / stats.ALPHA) - 1  # with fewer, even the best rank is not significant


class Check(NamedTuple):
    """How a result fared against one control."""

    control: str
    beaten: bool | None  # None: what was run cannot tell
    evidence: str = ""  # a p-value or an interval; for None, why nothing can be said


class Verdict(NamedTuple):
    text: str
    passed: bool | None

    def after(self, *sentences: str) -> "Verdict":
        return Verdict(" ".join([*sentences, self.text]), self.passed)


def by_p(control: str, p: float, better: bool = True, alpha: float = stats.ALPHA) -> Check:
    """`better` says that the difference has the claimed direction."""
    return Check(control, bool(p <= alpha and better), f"p = {p:.3g}")


def by_rank(control: str, observed: float, draws: np.ndarray) -> Check:
    """For an effect among those of the control's draws. An effect must also be above zero."""
    p = float(stats.rank_p(observed, draws))
    if len(draws) < FEWEST_DRAWS:
        reason = f"there are too few controls ({len(draws)}) for a test, which needs {FEWEST_DRAWS}"
        return Check(control, None, reason)
    if p <= stats.ALPHA and not is_gain(observed):
        return Check(control, False, f"p = {p:.3g}, but only by doing less harm")
    return Check(control, p <= stats.ALPHA, f"{len(draws)} draws, p = {p:.3g}")


def by_interval(control: str, low: float, level: float) -> Check:
    """The whole interval must lie above the control's level, and above zero."""
    return Check(control, bool(low > max(level, 0)))


def by_size(control: str, value: float, level: float, untested: str = "") -> Check:
    """For a single value. With `untested`, the reason why lying above it is not yet enough."""
    if value > level and untested:
        return Check(control, None, untested)
    return Check(control, bool(value > level))


def is_gain(effect: float) -> bool:
    return effect > 1e-4  # less is rounding


def all_of(outcomes: Iterable[bool | None]) -> bool | None:
    """False if any is; else None if any is undecided, or if there are none."""
    seen = set(outcomes)
    return False if False in seen else True if seen == {True} else None


def passed(checks: Iterable[Check]) -> bool | None:
    return all_of(check.beaten for check in checks)


def judge(subject: str, checks: Sequence[Check]) -> Verdict:
    """The word "beats" is kept for a result that passes."""
    if not checks:
        return Verdict("No control was run.", None)
    won, lost = (
        listed([_with_evidence(check) for check in checks if check.beaten is outcome], joiner)
        for outcome, joiner in ((True, "and"), (False, "or"))
    )
    if passed(checks):
        return Verdict(f"{subject} beats {_controls(len(checks))}: {won}.", True)
    sentences = []
    if lost:
        sentences.append(f"{subject} does not beat {'its control, ' * (len(checks) == 1)}{lost}.")
    else:
        sentences.append(f"No verdict: {reasons(checks)}.")
    if won:
        sentences.append(f"{'It' if lost else subject} is only shown to be above {won}.")
    return Verdict(" ".join(sentences), passed(checks))


def tally(subject: str, cases: Sequence[Sequence[Check]], unit: str) -> Verdict:
    """For many pairs or prompts, each with its checks. The whole passes only if every one does."""
    if len(cases) == 1 or not any(cases):
        return judge(subject, cases[0])
    outcomes = [passed(checks) for checks in cases]
    open_cases = [checks for checks, seen in zip(cases, outcomes, strict=True) if seen is None]
    most, sentences = max(map(len, cases)), []
    if True in outcomes or not open_cases:
        decided = f"{len(cases) - len(open_cases):,} {'decided ' * bool(open_cases)}{unit}"
        sentences.append(
            f"{subject} beats {_controls(most)} in {outcomes.count(True):,} of {decided}."
        )
    if open_cases:
        sentences.append(
            f"No verdict for {len(open_cases):,} of {len(cases):,} {unit}: "
            f"{reasons(open_cases[0])}."
        )
    failures = Counter(c.control for checks in cases for c in checks if c.beaten is False)
    if failures and (most > 1 or open_cases):
        where = [f"{control} in {count:,}" for control, count in failures.items()]
        sentences.append(f"It does not beat {listed(where, 'or')}.")
    return Verdict(" ".join(sentences), all_of(outcomes))


def on_share(
    subject: str, share: float, cases: int, levels: Mapping[str, float], best_of: int = 1
) -> Verdict:
    """For a share of independent cases, against each control's level where that was measured."""
    low = stats.share_low(share, cases, best_of)
    checks = [
        by_interval(name, low, level)._replace(evidence=f"{level:.1%}")
        for name, level in levels.items()
        if not np.isnan(level)
    ]
    return judge(subject, checks).after(f"Its 95% interval starts at {low:.1%}.")


def listed(items: Sequence[str], joiner: str = "and") -> str:
    *others, last = items or [""]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def _controls(count: int) -> str:
    return {1: "its control", 2: "both controls"}.get(count, f"all {count} controls")


def _with_evidence(check: Check) -> str:
    return f"{check.control} ({check.evidence})" if check.evidence else check.control


def reasons(checks: Sequence[Check]) -> str:
    return "; ".join(dict.fromkeys(c.evidence for c in checks if c.beaten is None))
