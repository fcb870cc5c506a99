"""Two hosts stream to one relay daemon. All three are network namespaces of the test's own."""

import contextlib
import pwd
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.lttng import Lttng, build_app
from harness.workspace import Word

RELAY = "10.77.0.1"


def make_host(work: Workspace, name: str) -> int:
    """Returns a process that holds the host's namespaces."""
    holder = work.start("unshare", "--net", "--uts", "sh", "-c",
                        f"hostname {name} && ip link set lo up && echo up && exec cat")
    holder.wait_for_output("^up")
    return holder.pid


def enter(host: int) -> tuple[Word, ...]:
    nobody = pwd.getpwnam("nobody")
    return "nsenter", "-t", host, "--net", "--uts", "-S", nobody.pw_uid, "-G", nobody.pw_gid


def connect(work: Workspace, relay: int, host: int, number: int) -> None:
    address = f"10.77.0.{number}"
    work.run("nsenter", "-t", relay, "--net", "ip", "link", "add", "name", f"to{number}",
             "type", "veth", "peer", "name", "uplink", "netns", host)
    for side, link, own, peer in ((relay, f"to{number}", RELAY, address),
                                  (host, "uplink", address, RELAY)):
        work.run("nsenter", "-t", side, "--net", "sh", "-c",
                 f"ip address add {own} peer {peer} dev {link} && ip link set {link} up")


@pytest.mark.root
def test_two_hosts_one_relay(public_graft: Path) -> None:
    with contextlib.ExitStack() as stack:
        def workspace() -> Workspace:
            work = stack.enter_context(Workspace(public_graft))
            work.run("chown", "nobody", work.folder)
            work.env |= {"HOME": str(work.folder), "LTTNG_HOME": str(work.folder)}
            return work

        work = workspace()
        app = build_app(work)
        relay = make_host(work, "relay")
        hosts = {}
        for number, name in enumerate(["east", "west"], 2):
            host = make_host(work, name)
            connect(work, relay, host, number)
            hosts[name] = stack.enter_context(contextlib.closing(Lttng(workspace(), *enter(host))))
        work.start(*enter(relay), "lttng-relayd", f"--control-port=tcp://{RELAY}:5342",
                   f"--data-port=tcp://{RELAY}:5343", "--live-port=tcp://127.0.0.1:5344",
                   "--output", work / "trace")
        wait_for(lambda: work.run(*enter(relay), "ss", "-Hltn").stdout.count("\n") == 3,
                 "the relay")

        for number, (name, lttng) in enumerate(hosts.items(), 1):
            lttng("create", "web", "--live=20000", f"--set-url=net://{RELAY}")
            lttng.graft("enable-event", "e", "-u", "--path", app, "--function", "do_stuff")
            lttng("start")
            program = lttng.work.start(*lttng.prefix, public_graft, "run", "--", app)
            program.wait_for_output("^ready")
            viewer = work.start(*enter(relay), "stdbuf", "-oL", "babeltrace2",
                                "--input-format=lttng-live", f"net://127.0.0.1/host/{name}/web")

            def is_seen() -> bool:  # a viewer gets only what comes after it has joined
                program.send(f"{number}\n")
                return f"{name} graft:e_entry" in viewer.stdout

            wait_for(is_seen, f"an event from {name}")
            assert f"number = {number}," in viewer.stdout
            calls = program.wait().stdout.count("did ")
            lttng("destroy")
            assert work.calls("do_stuff", trace=f"trace/{name}") == calls

        each = [work.calls("do_stuff", f"trace/{name}") for name in hosts]
        assert work.calls("do_stuff") == sum(each)
        assert {event["args"]["number"] for event in work.show() if "args" in event} == {1, 2}
