"""Write docs/python.md from the docstrings: python -m tests.reference"""

import inspect
import re

import aludel

from .support import ROOT

HEAD = "# Python reference\n\nEvery public name, from its docstring. See also [Writing tests](writing-tests.md).\n"


def signature(function):
    """Without annotations, which are for editors and type checkers."""
    given = inspect.signature(function)
    shown = [one for one in given.parameters.values() if one.name != "self" and not one.name.startswith("_")]
    text = str(
        given.replace(parameters=[one.replace(annotation=one.empty) for one in shown], return_annotation=given.empty)
    )
    return text.replace("<factory>", "{}")


def prose(member):
    """A docstring as Markdown, with each item of a section in a list."""
    text = re.sub(r"\n {8}", " ", inspect.getdoc(member).replace("``", "`"))
    text = re.sub(r"(?m)^(Args|Attributes|Returns|Raises):\n", r"**\1**\n\n", text)
    text = re.sub(r"(?m)^ {4}(\w+): ", r"- `\1`: ", text)
    return re.sub(r"(?m)^ {4}", "", text)


def entry(name, member):
    is_made_by_users = member not in (aludel.SuiteRun, aludel.Suite, aludel.EvaluationTestCase, aludel.AludelWarning)
    yield f"## {name}\n"
    if is_made_by_users:
        yield f"`{name}{signature(member)}`\n"
    yield prose(member) + "\n"
    for key, method in vars(member).items() if inspect.isclass(member) else ():
        if inspect.isfunction(method) and not key.startswith(("_", "assert_")):
            yield f"### {name}.{key}\n\n`{key}{signature(method)}`\n\n{prose(method)}\n"


def page():
    names = {name: getattr(aludel, name) for name in aludel.__all__ if name != "metrics"}
    names |= {f"metrics.{name}": getattr(aludel.metrics, name) for name in aludel.metrics.__all__}
    return "\n".join([HEAD, *(block for name, member in names.items() for block in entry(name, member))])


if __name__ == "__main__":
    (ROOT / "docs/python.md").write_text(page(), encoding="utf-8")
