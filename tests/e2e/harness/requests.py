"""Drives tests/programs/sessions/requests.c."""

from .workspace import Workspace


class Requests:
    def __init__(self, work: Workspace) -> None:
        self.process = work.start(work.compile("sessions/requests.c"))
        self.pid, self.count = self.process.pid, 0
        self.do()

    def do(self, *commands: str) -> None:
        """Returns once they are done."""
        self.process.send("".join(f"{command}\n" for command in commands))
        self.count += len(commands)
        self.process.wait_for_output(rf"^done {self.count}$")
