"""Compile programs with p4c, once each."""

import os
import shutil
import subprocess
from pathlib import Path
from threading import BoundedSemaphore

from filelock import FileLock
from finsy.proto import p4i, p4r
from google.protobuf import text_format
from pydantic import ValidationError

from flowcube_p4.folders import state_folder
from flowcube_p4.program import SOURCES, Program
from flowcube_p4.settings import P4Settings
from flowcube_sketches.errors import UnavailableError

COMPILER = "p4c-bm2-ss"
PACKAGE = "flowcube"
"""The name in a pipeline's P4Info that marks it as ours."""

_P4INFO, _CONFIG = "switch.p4info.txtpb", "switch.json"
_ARGUMENTS = ("--p4runtime-files", _P4INFO, "-o", _CONFIG, "switch.p4")
_TIMEOUT = 900
_COMPILERS = BoundedSemaphore(os.cpu_count() or 1)

Pipeline = p4r.ForwardingPipelineConfig


class Builder:
    """Keeps each program's sources and output in a folder named for its hash. Threads and processes may share it."""

    def __init__(self, workspace: Path, settings: P4Settings) -> None:
        self._folder = state_folder(workspace, "programs")
        self._settings = settings

    def build(self, program: Program) -> Path:
        """The program's folder. Blocks for the user's own pipeline are written there, and left for them to compile."""
        folder = self._folder / program.hash
        folder.mkdir(exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            finished = folder / "program.json"
            if not finished.exists():
                (folder / "jobs.p4").write_text(program.wiring, "utf-8")
                if program.cpu_port is None:
                    shutil.copytree(SOURCES / "flowcube", folder / "flowcube", dirs_exist_ok=True)
                else:
                    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
                    self._compile(folder)
                    _label(folder, program)
                finished.write_text(program.model_dump_json(indent=2), "utf-8")
        return folder

    def pipeline(self, program: Program) -> Pipeline:
        """The program as P4Runtime takes it."""
        folder = self.build(program)
        return Pipeline(
            p4info=_read_p4info(folder),
            p4_device_config=(folder / _CONFIG).read_bytes(),
            cookie=Pipeline.Cookie(cookie=int(program.hash, 16)),
        )

    def _compile(self, folder: Path) -> None:
        command = self._command(folder)
        try:
            with _COMPILERS:
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_TIMEOUT)
        except subprocess.TimeoutExpired:
            raise UnavailableError(f"{COMPILER} did not finish {folder / 'switch.p4'} in {_TIMEOUT} s") from None
        if done.returncode:
            where = "" if command[0] == COMPILER else f" is not on PATH, and the image {self._settings.image}"
            raise UnavailableError(
                f"{COMPILER}{where} failed on {folder / 'switch.p4'}:\n{done.stderr.strip()[-2000:]}"
            )

    def _command(self, folder: Path) -> list[str]:
        if shutil.which(COMPILER):
            return [COMPILER, *_ARGUMENTS]
        if shutil.which("docker"):
            return [
                *("docker", "run", "--rm", "--platform=linux/amd64", "--network=none"),
                *(f"--user={os.getuid()}:{os.getgid()}", f"--volume={folder}:/program", "--workdir=/program"),
                *(f"--entrypoint={COMPILER}", self._settings.image, *_ARGUMENTS),
            ]
        raise UnavailableError(
            f"no P4 compiler: neither {COMPILER} nor docker is on PATH; "
            f"install p4lang's package p4lang-p4c, or Docker to run {self._settings.image}"
        )


def _read_p4info(folder: Path) -> p4i.P4Info:
    return text_format.Parse((folder / _P4INFO).read_text("utf-8"), p4i.P4Info())


def _label(folder: Path, program: Program) -> None:
    """Make the pipeline describe itself, so that whoever finds it running can read it, whoever pushed it."""
    p4info = _read_p4info(folder)
    p4info.pkg_info.name, p4info.pkg_info.version = PACKAGE, program.hash
    p4info.pkg_info.doc.description = program.model_dump_json()
    for action in p4info.actions:  # finsy cannot load an alias with two dots that equals its name.
        action.preamble.alias = action.preamble.alias.replace(".", "_")
    (folder / _P4INFO).write_text(text_format.MessageToString(p4info), "utf-8")


def program_in(pipeline: Pipeline) -> Program | None:
    """The program that a pipeline was built from, if it is ours."""
    package = pipeline.p4info.pkg_info
    try:
        return Program.model_validate_json(package.doc.description) if package.name == PACKAGE else None
    except ValidationError:
        return None
