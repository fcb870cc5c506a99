"""The man pages and the README say what graft does."""

import re

import pytest

from harness import GRAFT, ROOT, Workspace

README = (ROOT / "README.md").read_text()
README_TARGETS = sorted(set(re.findall(r"(?:^|`|sudo )make (\w+)", README, re.M)))


def commands(work: Workspace) -> list[str]:
    return re.findall(r"^  ([a-z-]+) ", work.graft("--help").stdout, re.M)


def options(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def manual(work: Workspace, name: str) -> str:
    page = GRAFT.parent / "docs" / "man" / "man1" / f"{name}.1"
    result = work.run("man", "--warnings", "--local-file", page,
                      env={"MANWIDTH": "1000", "LC_ALL": "C"})
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def test_each_command_has_a_page_with_all_of_its_help(work: Workspace) -> None:
    overview = manual(work, "graft")
    assert "record" in commands(work)
    for command in commands(work):
        assert f"graft-{command}(1)" in overview
        page = manual(work, f"graft-{command}")
        help_text = work.graft(command, "--help").stdout
        assert f"graft {command}" in help_text.partition("\nExamples:\n")[2]
        for line in help_text.splitlines():
            if line.startswith(" ") and line.isascii():
                assert " ".join(line.split()) in page


def test_the_main_page_names_only_real_options(work: Workspace) -> None:
    known = options("".join(work.graft(command, "--help").stdout for command in commands(work)))
    assert options(manual(work, "graft")) - known <= {"--help", "--version"}


def test_readme_commands_run(user_work: Workspace) -> None:
    """Those for make are run by test_packaging.py, or are what runs this test."""
    blocks = re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S)
    examples = [block for block in blocks if not block.startswith("make")]
    assert examples
    path = f"{user_work.graft_path.parent}:{user_work.env['PATH']}"
    for example in examples:
        user_work.run("bash", "-eo", "pipefail", "-c", example, env={"PATH": path})


@pytest.mark.parametrize("target", README_TARGETS)
def test_readme_targets_exist(work: Workspace, target: str) -> None:
    listing = work.run("make", "--silent", "-C", ROOT, "help").stdout
    assert re.search(rf"^{target} ", listing, re.M)


def test_links_between_pages_lead_somewhere() -> None:
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [page.parent / link for page in pages
             for link in re.findall(r"\]\((?!https?:)([\w./-]+)[)#]", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
