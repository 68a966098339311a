"""The check of `make bench-instructions` fails when a count has grown."""

import importlib

from harness.system import ROOT


def test_a_count_may_grow_by_five_percent_of_the_manuals(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "t/bench")
    bench = importlib.import_module("instructions")
    recorded = bench.documented()
    name, size, nginx, redis = next(row for row in recorded if row[3])

    def findings(growth):
        grown = f"{growth * int(redis.replace(',', '')):,.0f}"
        return list(bench.regressions([[name, size, nginx, grown]], recorded))

    assert [row[:2] for row in recorded] == [[case.name, str(n)] for case, n in bench.COUNTED]
    assert findings(1.04) == [] and len(findings(1.06)) == 1
    assert len(list(bench.regressions([["a new case", "1", "100", ""]], recorded))) == 1
