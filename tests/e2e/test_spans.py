"""--until and --key: spans that nest, cross threads, or never end."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import PROGRAMS, Json, Workspace, wait_for

HELPERS = ("--probe", "begin", "--until", "finish")
INLINE = ("--sdt", "app:start", "--until", "app:done", "--field", "id=$arg0")
JOBS = ("--sdt", "pool:submit", "--until", "pool:done", "--field", "id=$arg0")
SLEEP_NS = 20_000_000


def spans_of(events: list[Json]) -> list[Json]:
    """Each entry, with its `id`, its `end` and that one's `duration_ns`. No end lacks an entry."""
    spans = {event["call"]: event | {"id": event["args"].get("id"), "end": None}
             for event in events if event["event"] == "entry"}
    for event in events:
        if event["event"] in ("return", "unwind"):
            assert spans[event["call"]]["end"] is None
            spans[event["call"]] |= {"end": event["event"], "duration_ns": event["duration_ns"],
                                     "end_tid": event["tid"], "guessed": "guessed" in event}
    return list(spans.values())


def outline(events: list[Json]) -> str:
    """Such as `2( 1( ) )`, with `!` for one that was unwound."""
    return " ".join(f"{event['args'].get('id', event['function'])}(" if event["event"] == "entry"
                    else {"return": ")", "unwind": "!"}[event["event"]] for event in events)


@pytest.fixture(scope="module")
def nested() -> Iterator[Path]:
    with Workspace() as builder:
        yield builder.compile("spans/nested.cpp")


@pytest.mark.parametrize("scene, span", [("inline", INLINE), ("helpers", HELPERS)])
def test_a_span_is_a_call_whatever_becomes_of_its_end(work: Workspace, nested: Path, scene: str,
                                                      span: tuple[str, ...]) -> None:
    work.record(*span, "--", nested, scene)
    events = work.show()
    assert outline(events) == ("12( 11( 10( ) ) ) 22( 21( 20( ! ) ) 32( 31( 30( ! ! ! "
                               "42( 41( 40( ! ! ! 51( 50( ) )")
    spans = {span["id"]: span for span in spans_of(events)}
    # A helper's caller may as well have left its span for the next end.
    assert [id for id in spans if spans[id]["guessed"]] == ([21] if scene == "helpers" else [])
    assert spans[20]["duration_ns"] is None  # nothing tells when its function returned
    assert spans[30]["duration_ns"] > 0 and spans[40]["duration_ns"] > 0
    assert spans[51]["duration_ns"] >= spans[50]["duration_ns"] >= SLEEP_NS

    [row] = work.report()["functions"]
    assert (row["function"], row["calls"], row["unwound"]) == (span[1], 14, 7)
    assert row["max_ns"] == spans[51]["duration_ns"]
    chrome = json.loads(work.graft("export", "--format", "chrome", "trace").stdout)
    phases = Counter(event["ph"] for event in chrome["traceEvents"])
    assert (phases["B"], phases["E"]) == (14, 14)

    numbers: dict[str, list[int]] = {}
    for event in work.ctf_events():
        numbers.setdefault(event.name.rsplit("_")[-1], []).append(event.fields["span"])
    assert [len(numbers[kind]) for kind in ("entry", "return", "abandoned")] == [14, 7, 7]
    assert sorted(numbers["return"] + numbers["abandoned"]) == sorted(set(numbers["entry"]))


def test_filters_and_limits_choose_whole_spans(work: Workspace, nested: Path) -> None:
    def kept(*options: str) -> list[Json]:
        work.record("--force", *HELPERS, *options, "--", nested, "helpers")
        return work.show()

    events = kept("--filter", "id % 10 != 0 && id != 11")
    assert outline(events) == "12( ) 22( 21( ) ) 32( 31( ! ! 42( 41( ! ! 51( )"
    assert spans_of(events)[-1]["duration_ns"] >= SLEEP_NS
    assert outline(kept("--depth", "1")) == "12( ) 22( ) 32( ! 42( ! 51( )"
    spans = spans_of(kept("--slower-than", "15ms"))
    assert {50, 51} <= {span["id"] for span in spans}
    assert all(span["end"] == "unwind" or span["guessed"] or span["duration_ns"] >= 15e6
               for span in spans)
    assert {span["id"] for span in spans_of(kept("--slower-than", "100s"))} == {
        20, 21, 30, 31, 32, 40, 41, 42}


def test_failures_threads_forks_and_execs_leave_later_spans_alone(work: Workspace,
                                                                  nested: Path) -> None:
    work.record(*HELPERS, "--", nested, "failures", "partings")
    events = work.show()
    assert outline(events) == ("1( 10( ! 10( ! 10( ! ) 20( ! 21( ) 22( ! 23( ) "
                               "1( 2( 10( ) ) 3( 20( )")
    spans = spans_of(events)
    assert spans[0]["duration_ns"] >= SLEEP_NS
    assert [span["id"] for span in spans if not span["end"]] == [1, 3]
    assert work.graft("show", "trace").stdout.count("unfinished") == 2


def test_an_end_that_could_be_either_spans_is_marked(work: Workspace, nested: Path) -> None:
    work.record(*HELPERS, "--", nested, "landings")
    events = work.show()
    assert outline(events) == "2( 30( ! 31( ) ) 1( 30( ! ) 3( 4( ) )"
    assert [span["id"] for span in spans_of(events) if span["guessed"]] == [1, 4]


@pytest.mark.parametrize("scene", ["skips", "deeper_skips"])
def test_an_unusual_end_is_marked(work: Workspace, nested: Path, scene: str) -> None:
    work.record(*HELPERS, "--", nested, scene)
    spans = spans_of(work.show())
    assert [span["id"] for span in spans if span.get("guessed")] == [41]
    assert [span["id"] for span in spans if not span["end"]] == [40]


def test_spans_mix_with_calls_that_they_overlap(work: Workspace, nested: Path) -> None:
    functions = ("-f", "open_inside", "-f", "close_inside", "-f", "work", "-f", "attempt")
    work.record(*HELPERS, *functions, "--", nested, "overlap", "failures")
    calls = spans_of(work.show())
    assert [(call["function"], call["end"]) for call in calls[:4]] == [
        (name, "return") for name in ("open_inside", "begin", "work", "close_inside")]
    assert calls[1]["duration_ns"] >= calls[2]["duration_ns"] >= SLEEP_NS
    assert all(call["end"] for call in calls)
    stacks = {line.rsplit(" ", 1)[0]
              for line in work.graft("export", "--format", "folded", "trace").stdout.splitlines()}
    assert {"begin;work", "begin;attempt;begin;work"} <= stacks and "work" not in stacks

    work.record("--force", "--slower-than", "15ms", *HELPERS, *functions, "--", nested, "overlap")
    calls = spans_of(work.show())
    assert {"begin", "work"} <= {call["function"] for call in calls}
    assert all(call["duration_ns"] >= 15e6 for call in calls)


def test_spans_of_two_kinds_overlap_and_end_in_another_object(work: Workspace,
                                                              nested: Path) -> None:
    work.record(*HELPERS, "--probe", "open_inside", "--until", "libc:usleep",
                "--", nested, "overlap")
    spans = spans_of(work.show())
    assert [(span["function"], span["end"]) for span in spans] == [
        ("open_inside", "return"), ("begin", "return"), ("open_inside", None), ("begin", "return")]
    assert spans[1]["duration_ns"] >= SLEEP_NS

    work.record("--force", *HELPERS, "-f", "begin", "-f", "finish", "--", nested, "overlap")
    assert outline(work.show()) == "1( 1( ) ) finish( ) 2( 2( ) ) finish( )"
    assert [work.calls(name) for name in ("begin until finish", "begin")] == [2, 2]


def test_spans_and_calls_that_overlap_at_random_all_pair(work: Workspace, nested: Path) -> None:
    probes = (*HELPERS, "-f", "wander")
    truth = work.record(*probes, "--", nested, "wander").stdout.split()
    events = work.show()
    ids = {span["call"]: span["id"] for span in spans_of(events)}
    assert [f"{event['event']}:{ids[event['call']]}" for event in events] == truth

    work.record("--force", "--slower-than", "200us", *probes, "--", nested, "wander")
    calls = spans_of(work.show())
    assert all(call["guessed"] or call["duration_ns"] >= 200e3 for call in calls)
    assert {"begin", "wander"} == {call["function"] for call in calls}
    assert len(calls) < len(ids)


def test_depth_is_bounded_and_signal_handlers_nest(work: Workspace, nested: Path) -> None:
    rounds, signals = map(int, work.record(*HELPERS, "--", nested, "deep", "deeper",
                                           "signals").stdout.split())
    [row] = work.report()["functions"]
    assert (row["calls"], row["unwound"]) == (5000 + 16400 + 2 * (rounds + signals), 16384)
    assert row["returns"] == row["calls"] - row["unwound"] and not row["guessed"]


def test_pythons_functions_nest_in_one_frame(work: Workspace) -> None:
    script = "import time\ndef down(n):\n    down(n - 1) if n else time.sleep(0.02)\ndown(300)"
    work.record("--sdt", "python:function__entry", "--until", "python:function__return",
                "--field", "id=(string)$arg1", "--filter", 'id == "down"',
                # Python 3.11 fires its entry probe only while this one is enabled.
                "--sdt", "python:line", "--filter", "0",
                "--", "/usr/bin/python3", "-S", "-c", script)
    events = work.show()
    assert outline(events).split() == ["down("] * 301 + [")"] * 301
    assert all(span["duration_ns"] >= SLEEP_NS and not span["guessed"] for span in spans_of(events))


def test_jobs_pair_by_key_across_threads(work: Workspace) -> None:
    pool = work.compile("spans/pool.c")
    for span in ((*JOBS, "--key", "$arg0"), (*JOBS, "--key", "(string)$arg1"),
                 ("--probe", "submit", "--field", "id=job->id", "--key", "job",
                  "--until", "complete", "--key", "done")):
        work.record("--force", *span, "--", pool)
        spans = spans_of(work.show())
        assert [(span["id"], span["end"]) for span in spans] == [
            (job, "unwind" if job == 9 else "return") for job in range(400)] + [(9, "return")]
        assert all(span["tid"] != span["end_tid"] for span in spans[:400] if span["id"] != 9)
        assert spans[7]["duration_ns"] >= 300e6 and spans[9]["duration_ns"] is None
    [row] = work.report()["functions"]
    assert (row["calls"], row["returns"], row["unwound"]) == (401, 400, 1)
    assert len({event.fields["span"] for event in work.ctf_events()}) == 401

    work.record("--force", *JOBS, "--key", "$arg0", "--filter", "id != 9", "--slower-than", "290ms",
                "--", pool)
    spans = spans_of(work.show())
    assert 7 in [span["id"] for span in spans]
    assert all(span["duration_ns"] >= 290e6 for span in spans)

    # More are dropped than can be open.
    work.record("--force", "--args", "none", *JOBS[:4], "--key", "$arg0", "--", pool, 300_000)
    [row] = work.report()["functions"]
    assert (row["calls"], row["returns"]) == (300_401, 400)
    assert row["unwound"] >= 300_000 - 262_144


def test_stat_counts_what_a_report_would(work: Workspace, nested: Path) -> None:
    def counts(result: Json) -> Counter:
        return Counter((row["function"], row.get("value"), row["calls"], row["returns"],
                        row["unwound"], row["guessed"])
                       for row in result["functions"] + result["groups"])

    calls = ("-f", "attempt", "--field", "id=$arg1", "-f", "work", "--field", "id=$arg0")
    scenes = ("--", nested, "inline", "helpers", "failures", "landings")
    for words in [(*HELPERS, *INLINE, *calls, *scenes),
                  ("--depth", "2", *HELPERS, *INLINE, *calls, *scenes),
                  (*JOBS, "--key", "$arg0", "--", work.compile("spans/pool.c"))]:
        work.record("--force", *words)
        counted = json.loads(work.graft("stat", "--json", "-o", "-", "--by", "id", *words).stdout)
        assert counts(counted) == counts(work.report("--by", "id"))
    # Jobs overlap, so none is another's callee.
    [row] = counted["functions"]
    assert row["self_ns"] == row["total_ns"] == sum(job["total_ns"] for job in counted["groups"])


def test_a_slow_span_triggers_a_snapshot(work: Workspace, nested: Path) -> None:
    def triggers(*words: str | Path) -> list[int]:
        work.record("--force", *words)
        events = work.show()
        ids = {span["call"]: span["id"] for span in spans_of(events)}
        return [ids[[before for before in events[:at] if before["tid"] == event["tid"]][-1]["call"]]
                for at, event in enumerate(events) if event["event"] == "snapshot"]

    assert triggers(*INLINE, "--slower-than", "100s", "--snapshot-on", "app:start",
                    "--slower-than", "15ms", "--filter", "id >= 51", "--", nested, "inline") == [51]
    assert outline(work.show()[:-1]) == "20( ! 32( 31( 30( ! ! ! 42( 41( 40( ! ! ! 51( )"
    assert triggers("--snapshot-on", "pool:submit", "--filter", "id == 7", *JOBS, "--key", "$arg0",
                    "--", work.compile("spans/pool.c")) == [7]
    requests = work.compile("sessions/requests.c")
    for key in ((), ("--key", "$ctx.vtid")):  # its start and its end are far apart
        work.record("--force", "-f", "step", "--probe", "requests:request", "--until",
                    "libc:dprintf", *key, "--snapshot-on", "request", "--subbuf-size", "4k",
                    "--num-subbuf", "4", "--", requests, input="r 7 20 50000 0")
        [span] = spans_of(work.show("-f", "request"))
        assert span["id"] == 7 and span["duration_ns"] > SLEEP_NS
        assert {row["function"] for row in work.report()["functions"]} == {"request", "step"}


def test_gos_spans_follow_their_goroutines(work: Workspace) -> None:
    work.run("go", "build", "-o", work / "naps", PROGRAMS / "spans/naps.go", as_caller=True)
    work.record("--probe", "main.begin", "--until", "main.finish", "--context", "reg:rax",
                "--", work / "naps")
    spans = spans_of(work.show())
    durations = {int(span["context"]["rax"], 16): span["duration_ns"] for span in spans}
    assert sorted(durations) == list(range(1, 21))
    assert all(duration_ns >= nap_ms * 1e6 for nap_ms, duration_ns in durations.items())


def test_a_live_session_keeps_open_spans_only_while_it_has_their_probes(work: Workspace,
                                                                        nested: Path) -> None:
    program = work.start(nested, "obey")

    def do(*steps: int) -> None:
        for step in steps:
            done = program.stdout.count("did")
            program.send(f"{step}\n")
            wait_for(lambda: program.stdout.count("did") > done, "the step")

    def change(*words: str) -> None:
        work.graft(*words, "-u", "-s", "spans")

    do(1)
    script = work.write("script", "enable-event request -u --probe begin --until finish\n")
    graft = work.start_graft("record", "-o", "trace", "--session", "spans", "--script", script,
                             "-p", program.pid)
    assert "--probe begin --until finish" in work.graft("status", "-s", "spans").stdout
    do(2, 0, 0, 3)
    change("enable-event", "other", "-f", "work")
    do(0, 4)
    change("disable-event", "request")
    do(0, 5)
    change("enable-event", "request", *HELPERS)
    do(0, 6, 0)
    graft.interrupt()
    assert outline(work.show()) == "2( ) 3( ) 4( ! 6( )"
    assert {event["function"] for event in work.show()} == {"request"}


def test_mistakes_are_explained(work: Workspace, nested: Path) -> None:
    for words, message in [
        (("record", "-f", "begin", "--until", "finish"), "must follow the --probe or --sdt"),
        (("record", *HELPERS, "--until", "work"), "ends at 'finish' already"),
        (("record", "--probe", "begin", "--key", "id"), "has no --until"),
        (("record", *HELPERS, "--key", "id"), "a second --key"),
        (("record", *HELPERS, "--key", "1.5"), "an integer is needed"),
        (("record", *HELPERS, "--return-field", "n=id"), "read at its start"),
        (("record", *HELPERS, "--failed"), "is a span, and has no result"),
        (("record", "--snapshot-on", *HELPERS[1:]), "give the span first"),
        (("record", "--lttng", *HELPERS), "without --lttng"),
    ]:
        assert message in work.graft(*words, "--", nested, status=125).stderr
    shim = work.graft("shim", *HELPERS, "--library", "libz.so.1", "-o", "shim.so", status=2)
    assert "use 'graft record'" in shim.stderr
    result = work.record("--sdt", "app:start", "--until", "app:dome", "--", nested, status=None)
    assert "no SDT probe matches 'app:dome'" in result.stderr
