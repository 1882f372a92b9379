"""The commit and the code that a run is made on. Where git is missing or slow, the run goes on without one."""

import os
import sys

from ..providers import spec
from ..providers.digests import digest
from ..providers.vendors import VENDORS
from ..records.runs import Git
from .setup import Setup

SECONDS = 2
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "CI_COMMIT_REF_NAME", "GITHUB_REF_NAME")


def _top(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            return None
        folder = os.path.dirname(folder)
    return folder


def path_in(file: str) -> str:
    """A file's path from the top of its checkout, which is the same in each copy; outside one, its whole path."""
    top = _top(os.path.dirname(file))
    return os.path.relpath(file, top) if top else file


def _run_git(folder: str, *arguments: str) -> bytes:
    """What git prints, which is nothing if it fails or the folder is in no checkout."""
    if (top := _top(folder)) is None:
        return b""
    from subprocess import DEVNULL, PIPE, SubprocessError, run

    command = ["git", "--no-optional-locks", *arguments]
    # In a container the checkout is often another user's. A .git that a third put above the folder is not trusted.
    if os.stat(folder).st_uid == os.lstat(os.path.join(top, ".git")).st_uid:
        command[1:1] = ["-c", "safe.directory=*", "-c", "core.fsmonitor="]
    try:
        return run(command, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, timeout=SECONDS, check=True).stdout
    except (OSError, SubprocessError):
        return b""


def describe(folder: str) -> Git | None:
    """``dirty`` says that a tracked file differs from the commit."""
    status = _run_git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    lines = status.decode(errors="replace").splitlines()
    facts = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit, branch = facts.get("branch.oid", "(initial)"), facts.get("branch.head")
    if commit == "(initial)":
        return None
    if branch == "(detached)":  # As CI checks out.
        is_tag = os.environ.get("GITHUB_REF_TYPE") == "tag" or os.environ.get("CI_COMMIT_TAG")
        branch = None if is_tag else next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), None)
    return {"commit": commit, "branch": branch, "dirty": len(lines) > len(facts)}


def code_of(setup: Setup, git: Git | None) -> str | None:
    """A digest of the file that defines the callback under test, and of uncommitted edits to Python files."""
    provider = setup.provider
    if not spec.traits(provider).runs_user_code:
        return None
    function = spec.function_of(provider)
    source = provider.model.rpartition(":")[0]
    if function or not source.endswith(".py"):
        module = sys.modules.get(getattr(getattr(function, "func", function), "__module__", None) or source)
        source = getattr(module, "__file__", None) or ""
    try:
        with open(os.path.join(setup.root, source), "rb") as file:
            code = file.read().replace(b"\r\n", b"\n")
    except OSError:
        return None
    if git and git["dirty"]:
        code += _run_git(setup.root, "diff-index", "--patch", "--full-index", "HEAD", "--", ":/*.py")
    return digest(code)


def app_has_changed(setup: Setup) -> bool:
    """Whether the commit or the app's code is not the run's. A vendor's model and a log depend on neither."""
    header = setup.header
    if header.is_log or setup.provider.type in VENDORS:
        return False
    now = describe(setup.root) if header.git else None
    if header.git and now and now["commit"] != header.git["commit"]:
        return True
    return header.code is not None and code_of(setup, now) not in (None, header.code)
