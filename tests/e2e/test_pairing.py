"""How the reader pairs entries with returns, on traces whose frames the test chooses."""

from harness import Workspace
from harness.made_trace import LONG, RESULT, STRING, Field, MadeTrace, long, string

FAR = 1 << 32  # another stack


def story(work: Workspace, made: MadeTrace) -> str:
    """`f(` for an entry, `)f` for its return, `!f` for its unwinding, `?f` for a lone return."""
    made.write(work / "trace")
    entries, words = {}, []
    for event in work.show():
        name = event.get("function")
        if event["event"] == "entry":
            entries[event["call"]] = event
            words.append(f"{name}(")
        elif event["event"] == "return" and event["call"] in entries:
            entry = entries[event["call"]]
            assert entry["function"] == name
            assert event["duration_ns"] == event["time_ns"] - entry["time_ns"]
            words.append(f"){name}")
        else:
            words.append({"return": f"?{name}", "unwind": f"!{name}"}.get(event["event"], "lost"))
    return " ".join(words)


def rows(work: Workspace) -> dict[str, dict]:
    return {row["function"]: row for row in work.report()["functions"]}


def test_a_return_unwinds_the_calls_inside_it(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    with thread.call("catcher", after=1000):
        thread.enter("middle", 200_000)
        thread.enter("thrower", 400_000)
    assert story(work, made) == "catcher( middle( thrower( !thrower !middle )catcher"
    assert rows(work)["middle"]["total_ns"] == 10
    assert rows(work)["catcher"]["self_ns"] == 1010


def test_a_new_call_unwinds_those_at_and_below_its_frame(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for name, frame in [("a", 128), ("b", 256), ("c", 128), ("d", 256), ("e", 192)]:
        thread.enter(name, frame)
    assert story(work, made) == "a( b( !b !a c( d( !d e("


def test_a_signal_stack_above_the_calls_unwinds_nothing(work: Workspace) -> None:
    """The second handler's stack is an array in main's frame."""
    made = MadeTrace()
    thread = made.thread()
    thread.enter("main", 0)
    thread.enter("work", 16384)
    for frame in (-FAR, 1024):
        thread.enter("handler", frame)
        thread.enter("inner", frame + 64)
        thread.leave("inner", frame + 64)
        thread.leave("handler", frame)
    thread.leave("work", 16384)
    thread.leave("main", 0)
    handled = "handler( inner( )inner )handler"
    assert story(work, made) == f"main( work( {handled} {handled} )work )main"
    assert [(row["function"], row["depth"]) for row in work.report("--tree")["tree"]] == [
        ("main", 1), ("work", 2), ("handler", 3), ("inner", 4)]


def test_a_jump_out_of_a_handler_unwinds_both_stacks(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for _ in range(2):
        thread.enter("work", 64)
        thread.enter("handler", -FAR)
    assert story(work, made) == "work( handler( !handler !work work( handler("


def test_coroutines_on_neighbouring_stacks_return_in_any_order(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    stacks = [FAR + 4096 * n for n in (1, 0, 2)]
    for stack in stacks:
        thread.enter("body", stack)
        thread.enter("wait", stack + 64)
    for stack in stacks:
        thread.leave("wait", stack + 64)
        thread.leave("body", stack)
    assert story(work, made) == " ".join(["body( wait("] * 3 + [")wait )body"] * 3)


def test_many_suspended_coroutines(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    stacks = [FAR * (n * 37 % 1000 + 1) for n in range(1000)]
    for stack in stacks:
        thread.enter("body", stack)
    for stack in sorted(stacks):
        thread.leave("body", stack)
    assert story(work, made) == " ".join(["body("] * 1000 + [")body"] * 1000)


def test_a_coroutine_moves_between_threads(work: Workspace) -> None:
    made = MadeTrace()
    first, second = made.thread(1), made.thread(2)
    first.enter("wait", FAR, after=10)
    second.leave("wait", FAR, after=20)
    second.enter("wait", FAR, after=10)
    first.leave("wait", FAR, after=40)
    assert story(work, made) == "wait( )wait wait( )wait"
    assert (rows(work)["wait"]["total_ns"], rows(work)["wait"]["max_ns"]) == (30, 20)


def test_a_child_returns_from_its_parents_call(work: Workspace) -> None:
    made = MadeTrace()
    parent, child = made.thread(1, pid=1), made.thread(2, pid=2)
    parent.leaf("split")
    child.leave("split", 64, after=100)
    assert story(work, made) == "split( )split )split"
    assert work.show()[-1]["inherited"] is True
    assert (rows(work)["split"]["calls"], rows(work)["split"]["returns"]) == (1, 2)


def test_tail_calls_return_together_and_borrow_a_result_of_their_type(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("first", results=[RESULT])
    made.declare("same", results=[RESULT, Field("errno", LONG)])
    made.declare("other", results=[Field("retval", STRING, "result")])
    thread = made.thread()
    thread.enter("first", 64)
    for name in ("same", "other", "void"):
        thread.enter(name, 64, tail=True)
    thread.leave("first", 64, long(7))
    assert story(work, made) == "first( same( other( void( )void )other )same )first"
    assert [(event.get("return"), event.get("args")) for event in work.show()[4:]] == [
        (None, None), ("<unavailable>", None), (7, {"errno": "<unavailable>"}), (7, None)]


def test_a_long_run_of_tail_calls_is_paired_exactly(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    names = [f"f{n % 3}" for n in range(3000)]
    for index, name in enumerate(names):
        thread.enter(name, 64, tail=index > 0, after=index * 7 % 500)
    thread.leave("f0", 64)
    assert story(work, made).split() == [f"{n}(" for n in names] + [f"){n}" for n in names[::-1]]
    for row in rows(work).values():
        assert (row["returns"], row["total_ns"]) == (1000, row["max_ns"])


def test_calls_without_returns_do_not_nest(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("setjmp", entry_only=True)
    thread = made.thread()
    with thread.call("main"):
        thread.enter("setjmp", 128)
        thread.enter("orphan", 192, tail=True)
        thread.enter("work", 256)
        thread.leave("work", 256)
    assert story(work, made) == "main( setjmp( orphan( work( )work )main"
    assert {row["depth"] for row in work.report("--tree")["tree"]} == {1, 2}


def test_no_pair_spans_a_loss(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("work", [Field("name", STRING)])
    thread = made.thread()
    thread.enter("work", 64, string("first"))
    thread.lose(2)
    thread.leave("work", 64)
    thread.leaf("work", arguments=string("third"))
    assert story(work, made) == "work( lost ?work work( )work"
    assert work.report()["events_lost"] == 2
    assert "2 events were lost" in work.graft("export", "--format=folded").stderr
    assert rows(work)["work"]["max_ns"] == 10


def test_a_new_program_starts_on_an_empty_stack(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    thread.enter("old", 64)
    thread.execute()
    thread.enter("new", 1024)
    assert story(work, made) == "old( new("
    assert [row["depth"] for row in work.report("--tree")["tree"]] == [1, 1]


def test_traces_of_two_machines_merge_by_the_time_of_day(work: Workspace) -> None:
    for name, offset_ns, start_ns in [("early", 5 * 10**9, 10**9), ("late", 10**9, 6 * 10**9)]:
        made = MadeTrace(offset_ns)
        made.thread().enter(name, 64, after=start_ns)
        made.write(work / name)
    first, second = work.json_lines("show", "--json", "late", "early")
    assert (first["function"], second["function"]) == ("early", "late")
    assert second["time_ns"] - first["time_ns"] == 10**9
