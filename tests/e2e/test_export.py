"""graft export, judged by the tools that people open the files with."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import ROOT, TESTS, Workspace, wait_for
from harness.made_trace import (KERNEL, LONG, RESULT, STRING, Field, Layout, MadeTrace, long,
                                string)

SPEEDSCOPE = "speedscope-1.25.0"
MS = 1_000_000
SQL = "select " + "x" * 200


@pytest.fixture(autouse=True)
def trace(work: Workspace) -> Path:
    made = MadeTrace()
    made.declare("parse", [Field("sql", STRING)], [RESULT])
    made.declare("off_cpu", [Field("duration_ns", LONG), Field("preempted", Layout("bool", 1))],
                 kind="off_cpu")
    thread = made.thread(7)
    with thread.call("main", after=10 * MS):
        with thread.call("load<T>"):
            thread.leaf("parse", 30 * MS, string(SQL), long(-2))
            thread.enter("fail", 512)
        with thread.call("run"):
            thread.leaf("step", 60 * MS)
    kernel = made.thread(7)
    kernel.flags = KERNEL
    kernel.event("off_cpu", payload=long(MS) + b"\1", after=40 * MS)
    return made.write(work / "trace")


@pytest.fixture(scope="module")
def browser() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND",
                 "use-angle=swiftshader", "enable-unsafe-swiftshader", "window-size=1300,700",
                 "disable-dev-shm-usage", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture(scope="module")
def speedscope() -> Iterator[Path]:
    """The viewer's page. Its package is fetched once, into the build folder."""
    package = ROOT / "build" / f"{SPEEDSCOPE}.tgz"
    with tempfile.TemporaryDirectory(dir=package.parent) as folder:
        if not package.exists():
            subprocess.run(["npm", "pack", "--silent", SPEEDSCOPE.replace("-", "@")], cwd=folder,
                           check=True)
            Path(folder, package.name).rename(package)
        with tarfile.open(package) as archive:
            archive.extractall(folder)
        yield Path(folder, "package", "dist", "release", "index.html")


def test_the_flame_graph_zooms_and_searches(work: Workspace, browser: webdriver.Chrome) -> None:
    work.graft("export", "-o", "flames.svg")
    browser.get((work / "flames.svg").as_uri())

    def frame(name: str) -> Any:
        return browser.find_element(By.CSS_SELECTOR, f"[data-name='{name}'] rect")

    def percent(name: str) -> int:
        return round(100 * frame(name).rect["width"] / frame("all").rect["width"])

    assert (percent("parse"), percent("step")) == (30, 60)
    frame("load<T>").click()
    assert (percent("parse"), percent("step")) == (100, 0)
    assert browser.find_element(By.ID, "details").text == "load<T> (30.0 ms, 30.00%, 1 call)"
    browser.find_element(By.ID, "reset").click()
    assert (percent("parse"), percent("step")) == (30, 60)

    webdriver.ActionChains(browser).send_keys("/run|step").perform()
    matches = browser.find_elements(By.CSS_SELECTOR, ".match")
    assert [match.get_dom_attribute("data-name") for match in matches] == ["run", "step"]
    assert browser.find_element(By.ID, "matched").text == "60.0% matched"
    assert frame("step").value_of_css_property("fill") == "rgb(201, 160, 255)"
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("name", ["calls.json", "stacks.folded"])
def test_speedscope_loads(work: Workspace, browser: webdriver.Chrome, speedscope: Path,
                          name: str) -> None:
    work.graft("export", "-o", name)
    browser.get(speedscope.as_uri())
    wait_for(lambda: browser.find_elements(By.ID, "file"))[0].send_keys(str(work / name))
    wait_for(lambda: name in browser.title, "speedscope to load the file")
    webdriver.ActionChains(browser).send_keys("3").perform()  # its table of functions

    def shares() -> dict[str, str]:
        text = browser.find_element(By.TAG_NAME, "body").text
        return {function: total for total, function
                in re.findall(r"\(([\d.<]+)%\)\s+\S+ \([\d.<]+%\)\s+([\w<>]+)", text)}

    assert wait_for(shares).items() >= {"main": "100", "step": "60", "parse": "30"}.items()
    complaints = [entry["message"] for entry in browser.get_log("browser")]
    # It also remarks on each end whose arguments, the result, are not those of its start.
    assert [text for text in complaints if re.search("Doing nothing|still open", text)] == []


def test_folded_stacks(work: Workspace) -> None:
    assert work.graft("export", "--format=folded").stdout.splitlines() == [
        "main 10000020", "main;load<T> 30", "main;load<T>;parse 30000000", "main;run 20",
        "main;run;step 60000000"]


def test_a_time_range_has_balanced_stacks(work: Workspace) -> None:
    result = work.graft("export", "--format=chrome", "--from=20ms", "--to=35ms")
    events = json.loads(result.stdout)["traceEvents"]
    assert " ".join(event["ph"] + ":" + event["name"] for event in events) == (
        "B:main B:load<T> B:parse E:parse B:fail E:fail E:load<T> B:run B:step E:step E:run E:main")
    times = [event["ts"] for event in events]
    assert times == sorted(times) and times[-1] - times[0] == pytest.approx(15000)


def decode(lines: Iterator[str]) -> dict[str, list]:
    """protoc's text, with a list for each field."""
    message = defaultdict(list)
    for line in map(str.strip, lines):
        if line == "}":
            break
        name, _, value = line.replace(":", "", 1).partition(" ")
        assert not name.isdigit(), f"field {name} is not in the schema"
        message[name].append(decode(lines) if value == "{" else value.strip('"'))
    return message


def test_protoc_decodes_the_perfetto_file(work: Workspace) -> None:
    work.graft("export", "-o", "calls.pftrace")
    text = work.run("protoc", "--decode=Trace", "-I", TESTS / "e2e", "perfetto.proto",
                    input=(work / "calls.pftrace").read_bytes()).stdout
    packets = decode(iter(text.splitlines()))["packet"]
    assert packets[0]["sequence_flags"] == ["1"]
    names = {(kind, row["iid"][0]): row["name"][0] for packet in packets
             for data in packet["interned_data"] for kind, rows in data.items() for row in rows}
    tracks = {track["uuid"][0]: track for packet in packets for track in packet["track_descriptor"]}

    stacks, slices = defaultdict(list), {}
    for packet, event in [(packet, event) for packet in packets for event in packet["track_event"]]:
        time_ns, stack = int(packet["timestamp"][0]), stacks[event["track_uuid"][0]]
        notes = {names["debug_annotation_names", note.pop("name_iid")[0]]: dict(note)
                 for note in event["debug_annotations"]}
        if event["type"] == ["TYPE_SLICE_BEGIN"]:
            stack.append((names["event_names", event["name_iid"][0]], time_ns, notes))
        else:
            name, start_ns, arguments = stack.pop()
            slices[name] = (tracks[event["track_uuid"][0]], time_ns - start_ns, arguments | notes)
    assert not any(stacks.values())

    thread, duration_ns, arguments = slices["parse"]
    assert (thread["thread"], duration_ns) == ([{"pid": ["100"], "tid": ["7"]}], 30 * MS)
    assert arguments == {"sql": {"string_value": [SQL]}, "return": {"int_value": ["-2"]}}
    assert slices["fail"][2] == {"end": {"string_value": ["unwound"]}}
    track, duration_ns, arguments = slices["off_cpu"]
    assert (track["parent_uuid"], duration_ns) == (thread["uuid"], MS)
    assert arguments["preempted"] == {"bool_value": ["true"]}


def test_mistakes_leave_the_output_alone(work: Workspace) -> None:
    work.write("kept.svg", "kept")
    assert "give --format perfetto" in work.graft("export", "--format=pdf", status=2).stderr
    assert "cannot open the trace" in work.graft("export", "none", "-o", "kept.svg",
                                                 status=1).stderr
    assert (work / "kept.svg").read_text() == "kept"
