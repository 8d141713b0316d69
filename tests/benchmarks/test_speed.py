"""The harness, on a clock that the calls themselves move."""

import json
import sys
from types import SimpleNamespace

import pytest

from benchmarks import machine, speed, timing
from benchmarks.tables import cell
from benchmarks.timing import Case, Contest, measure


@pytest.fixture
def taking(monkeypatch):
    """Makes calls that take `first` seconds once and `later` seconds from then on."""
    clock = SimpleNamespace(now=0.0, order=[])
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def make(later, first=10.0):
        def call():
            clock.now += later if call in clock.order else first
            clock.order.append(call)

        return call

    make.order = clock.order
    return make


@pytest.fixture
def run(monkeypatch, tmp_path, taking):
    def fail():
        raise RuntimeError("no luck")

    cases = [
        Case("raced", lambda: Contest(taking(0.25), {"peer": taking(1)}, macs=50)),
        Case("broken", fail),
        Case("alone", lambda: Contest(taking(2), derive=lambda s: {"idle_share": s / 8})),
    ]
    group = SimpleNamespace(__doc__="Made-up work.", cases=lambda _: cases)
    monkeypatch.setitem(sys.modules, "benchmarks.made_up", group)
    monkeypatch.setattr(speed, "GROUPS", ["made_up"])
    monkeypatch.setattr(speed, "_isolate", lambda _: None)
    monkeypatch.setattr(machine, "matrix_rate", lambda: 400)

    def run(*arguments):
        status = speed.main([*arguments, "--json", str(tmp_path / "rows.json")])
        return status, json.loads((tmp_path / "rows.json").read_text())

    return run


def test_sides_take_turns_after_a_warm_up_and_the_fastest_peer_counts(taking):
    ours, good, poor = taking(0.5, first=1), taking(1.5, first=90), taking(2)
    row = measure(Contest(ours, {"poor": poor, "good": good}), budget_s=10)
    assert (row["ours_s"], row["peer"], row["peer_s"], row["ratio"]) == (0.5, "good", 1.5, 3)
    assert (row["first_s"], row["peer_first_s"]) == (1, 90)
    turns = [ours, ours, poor, poor, good, good]
    assert taking.order == [ours, poor, good, *turns, *turns, ours, ours, good, good]


def test_a_long_case_gets_one_round_unless_it_asks_for_more(taking):
    contests = Contest(taking(9)), Contest(taking(9), least_rounds=3)
    assert [measure(contest, budget_s=4)["rounds"] for contest in contests] == [1, 3]


def test_a_cold_start_is_measured_once(taking):
    assert measure(Contest(taking(1), once=True), budget_s=60)["ours_s"] == 10
    assert len(taking.order) == 1


def test_a_failing_case_is_reported_and_costs_no_other_row(run, capsys):
    status, rows = run()
    assert [[row[key] for key in ("case", "ours_s", "peer", "peer_s")] for row in rows] == [
        ["raced", 0.25, "peer", 1],
        ["alone", 2, None, None],
    ]
    printed = capsys.readouterr()
    assert status == 1
    assert "failed: broken" in printed.err
    assert "| raced | 250 ms | peer | 1.00 s | 4.00x | 50 % |  |" in printed.out
    assert "| alone | 2.00 s |  |  |  |  | 25 % |" in printed.out


def test_only_chooses_cases(run):
    status, rows = run("--only", "made_up:^ra", "--only", "made_up:lone")
    assert (status, [row["case"] for row in rows]) == (0, ["raced", "alone"])


@pytest.mark.parametrize("choice", ["other", "made_up:(", "made_up:nothing"])
def test_a_choice_that_names_nothing_is_refused(run, choice):
    with pytest.raises(SystemExit) as refusal:
        run("--only", choice)
    assert refusal.value.code


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("ours_s", 0.00123, "1.23 ms"),
        ("ours_s", 0.09999, "100 ms"),
        ("ours_s", 0.9999, "1.00 s"),
        ("peak_bytes", 5.97e9, "5.97 GB"),
        ("input_share", 0.0031, "0.31 %"),
        ("limit_share", 1.234, "123 %"),
        ("parameters", 9894217, "9,894,217"),
    ],
)
def test_figures_keep_their_leading_digits(key, value, text):
    assert cell(key, value) == text


def test_every_group_names_its_cases_without_running_them(monkeypatch, capsys):
    monkeypatch.setattr(speed, "_isolate", lambda _: None)
    assert speed.main(["--list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert {line.partition(":")[0] for line in lines} == set(speed.GROUPS)
    assert len({line.partition(":")[2] for line in lines}) == len(lines)
