"""Boots one of Debian's kernels in QEMU, with no disk and no network.

The guest's files are an initramfs: BusyBox, and copies of this machine's programs with their
libraries. It runs a script as root, and what that leaves in /out comes back over a serial line.
"""

import os
import pwd
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

BOOT_TIMEOUT_S = 900

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/busybox
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/shm; mount -t tmpfs shm /dev/shm; mount -t tmpfs tmp /tmp; chmod 777 /out
ip link set lo up
sh /script
stty -F /dev/ttyS1 raw
tar -czf /dev/ttyS1 -C /out .
stty -F /dev/ttyS1 raw  # waits for the line to drain
poweroff -f
"""


def output_of(*command: str | Path, **options) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def fetch_kernel(suite: str, cache: Path) -> Path:
    """The suite's current one, from the mirror that this machine uses, whose apt is left alone."""
    state = cache / suite
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    assert mirrors, "apt knows no Debian mirror: run apt-get update"
    (state / "sources.list").write_text(
        "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
        f"{mirrors.split()[0]} {suite} main\n")
    settings = {"Dir::State": state, "Dir::State::status": state / "status", "Dir::Cache": state,
                "Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": os.devnull,
                "APT::Sandbox::User": pwd.getpwuid(os.geteuid()).pw_name}
    apt = ["-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    output_of("apt-get", *apt, "--error-on=any", "update")
    needed = output_of("apt-cache", *apt, "depends", "--recurse", "--important",
                       "linux-image-amd64")
    # Newer suites have the kernel in a package of its own, apart from its modules.
    package = min(re.findall(r"^linux-(?:binary|image)-\d\S+", needed, re.M))
    kernel = state / f"{package}.vmlinuz"
    if not kernel.exists():
        with tempfile.TemporaryDirectory(dir=state) as scratch:
            output_of("apt-get", *apt, "download", package, cwd=scratch)
            output_of("dpkg-deb", "--extract", next(Path(scratch).glob("*.deb")), scratch)
            images = Path(scratch).rglob("vmlinuz*")
            max(images, key=lambda path: path.lstat().st_size).rename(kernel)
    return kernel


class Root:
    """The files of a guest. It has the accounts root and user."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for name in "busybox", "dev", "etc", "out", "proc", "sys", "tmp":
            (folder / name).mkdir(parents=True)
        folder.chmod(0o755)
        self.add("/bin/busybox")
        self.write("init", INIT)
        self.write("etc/passwd", "root:x:0:0::/:/busybox/sh\nuser:x:1000:1000::/tmp:/busybox/sh\n")
        self.write("etc/group", "root:x:0:\nuser:x:1000:\n")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)

    def add(self, file: str | Path, place: str | None = None) -> None:
        """Copies a file, with the libraries that it needs, to `place` or to its own path."""
        libraries = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
        copies = [(path, path) for path in re.findall(r"(/\S+) \(0x", libraries)]
        for source, target in [(file, place or str(file)), *copies]:
            copy = self.folder / target.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)

    def run(self, script: str, kernel: Path, parameters: str, results: Path) -> None:
        """Boots with those words on the kernel's command line, and unpacks /out as `results`."""
        self.write("script", script)
        initramfs, console, archive = (results / name for name in ("initramfs", "console", "out"))
        output_of("sh", "-c", 'find . | cpio --quiet -o -H newc -R 0:0 >"$0"', initramfs,
                  cwd=self.folder)
        # With a thread for each processor, QEMU can run stale code of a kernel that patches itself.
        output_of("qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max", "-smp", "2",
                  "-m", "2G", "-nodefaults", "-display", "none", "-no-reboot",
                  "-serial", f"file:{console}", "-serial", f"file:{archive}",
                  "-kernel", kernel, "-initrd", initramfs,
                  "-append", f"console=ttyS0 quiet panic=-1 cryptomgr.notests {parameters}",
                  stdin=subprocess.DEVNULL, timeout=BOOT_TIMEOUT_S)
        initramfs.unlink()
        assert archive.stat().st_size, console.read_text(errors="replace")
        with tarfile.open(archive) as files:
            files.extractall(results, [file for file in files if file.isreg() or file.isdir()])
