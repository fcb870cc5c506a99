"""Traces that later releases of LTTng write, and that other viewers must read."""

import json
import re
import struct
import uuid

import bt2
import pytest

from harness import Workspace
from harness.lttng import Lttng, payload
from harness.shim import build_library, build_shim, link_to, run_shimmed

UUID = uuid.UUID(bytes=bytes(range(16)))


def structure(**members: dict) -> dict:
    return {"type": "structure", "member-classes": [{"name": name, "field-class": member}
                                                    for name, member in members.items()]}


def integer(*roles: str) -> dict:
    return {"type": "fixed-length-unsigned-integer", "length": 64, "byte-order": "little-endian"
            } | ({"roles": roles} if roles else {})


def write_ctf2_snapshot(work: Workspace, folder: str, packet_count: int) -> None:
    """With one event in each packet, and the metadata's identity as LTTng 2.15 gives it."""
    fragments = [
        {"type": "preamble", "version": 2, "uuid": list(UUID.bytes)},
        {"type": "trace-class", "namespace": "lttng.org,2009", "name": "", "uid": str(UUID),
         "packet-header-field-class": structure(instance=integer("data-stream-id"))},
        {"type": "clock-class", "id": "monotonic", "frequency": 10**9, "origin": "unix-epoch"},
        {"type": "data-stream-class", "default-clock-class-id": "monotonic",
         "packet-context-field-class": structure(
             begin=integer("default-clock-timestamp"),
             end=integer("packet-end-default-clock-timestamp"),
             content=integer("packet-content-length"), size=integer("packet-total-length"),
             sequence=integer("packet-sequence-number"))},
        {"type": "event-record-class", "name": "app:tick",
         "payload-field-class": structure(number=integer())}]
    work.write(f"{folder}/metadata", "".join(f"\x1e{json.dumps(fragment, indent=2)}\n"
                                             for fragment in fragments))
    work.write(f"{folder}/channel0_0", b"".join(
        struct.pack("<7Q", 0, 10 * i + 1, 10 * i + 9, 448, 448, i, i) for i in range(packet_count)))


def test_ctf2_snapshots_count_once_or_are_refused(work: Workspace) -> None:
    write_ctf2_snapshot(work, "trace/snapshot-0/ust/uid/0/64-bit", 2)
    write_ctf2_snapshot(work, "trace/snapshot-1/ust/uid/0/64-bit", 3)
    if bt2.get_maximal_mip_version() == 0:
        refusal = work.graft("show", "trace", status=1).stderr
        assert "is in CTF 2" in refusal and "--trace-format=ctf-1.8" in refusal
    else:
        assert re.findall(r"number=(\d)", work.graft("show", "trace").stdout) == ["0", "1", "2"]


@pytest.mark.parametrize("writer", ["record", "lttng", "shim"])
def test_every_enumerator_fits_in_a_java_long(lttng: Lttng, writer: str) -> None:
    work = lttng.work
    library = build_library(work, "lttng/wide_enums.cpp", name="libenums.so")
    work.run("cc", *link_to(library), "-o", "enums")
    if writer == "shim":
        build_shim(work, library, "-f", "take")
        run_shimmed(work, "./enums")
    else:
        work.record(*["--lttng"] * (writer == "lttng"), "-f", "take", "--", "./enums")

    path, = work.folder.glob("trace/**/metadata")
    metadata = work.run("babeltrace2", "--output-format=ctf-metadata", path.parent).stdout
    named = dict(re.findall(r'"([A-Z_]+)" = (-?\d+)', metadata))
    assert named == {"LOW": "1", "HIGHEST_THAT_FITS": str(2**63 - 1), "BACK": "-1"}
    assert payload(work.ctf_events()[0]) == {"mask": 2**63, "sentinel": 2**64 - 1,
                                             "offset": -2**63}
    assert [event["args"] for event in work.show() if event["event"] == "entry"] == [
        {"mask": "TOP", "sentinel": "ALL", "offset": "LEAST"},
        {"mask": "HIGHEST_THAT_FITS", "sentinel": "ALL", "offset": "BACK"}]
