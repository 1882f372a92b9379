"""The commit that a run is made on. Where git is missing or slow, the run goes on without one."""

import os

from ..records.runs import Git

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


def describe(folder: str) -> Git | None:
    """``dirty`` says that a tracked file differs from the commit."""
    if (top := _top(folder)) is None:
        return None
    from subprocess import DEVNULL, PIPE, SubprocessError, run

    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    # In a container the checkout is often another user's. A .git that a third put above the folder is not trusted.
    if os.stat(folder).st_uid == os.lstat(os.path.join(top, ".git")).st_uid:
        command[1:1] = ["-c", "safe.directory=*", "-c", "core.fsmonitor="]
    try:
        done = run(command, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, timeout=SECONDS, check=True)
    except (OSError, SubprocessError):
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    facts = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit, branch = facts.get("branch.oid", "(initial)"), facts.get("branch.head")
    if commit == "(initial)":
        return None
    if branch == "(detached)":  # As CI checks out.
        is_tag = os.environ.get("GITHUB_REF_TYPE") == "tag" or os.environ.get("CI_COMMIT_TAG")
        branch = None if is_tag else next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), None)
    return {"commit": commit, "branch": branch, "dirty": len(lines) > len(facts)}
