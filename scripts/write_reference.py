"""Write the reference pages and the scenario schema from the code. The tests fail while they are out of date."""

import ast
import inspect
import json
import re
import textwrap
from pathlib import Path

import schema

import hedgerow
from hedgerow.cli import app
from hedgerow.core.registry import Registered
from hedgerow.core.scenario import Event, Population, Scenario
from hedgerow.settings import Settings
from hedgerow.verbs.catalog import FAMILIES

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by scripts/write_reference.py. Edit the code, then run it. -->"
OWN_SECTIONS = ("population", "players", "events")
SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def number(bound):
    return f"{bound:,}".removesuffix(".0") if abs(bound) < 1e7 else f"{bound:.3g}".replace("e+0", "e").replace("+", "")


def values(field):
    if "anyOf" in field:
        return " or ".join(filter(None, map(values, field["anyOf"])))
    if words := field.get("enum", field.get("examples")):
        return ", ".join(f"`{json.dumps(word)}`" for word in words)
    kind = {"array": "list", "object": "table", "string": "text"}.get(field.get("type"), field.get("type", ""))
    return ", ".join([kind, *(f"{sign} {number(field[key])}" for key, sign in SIGNS.items() if key in field)])


def default(field):
    plain = isinstance(field.get("default"), int | float | str) and field["default"] != ""
    return f"`{json.dumps(field['default'])}`" if plain else ""


def keys(table, leave_out=(), prefix=""):
    """A row for each key, and for each key of a table within it."""
    for name, field in table.get("properties", {}).items():
        if name not in leave_out:
            usual = "required" if name in table.get("required", ()) else default(field)
            yield f"`{prefix}{name}`", values(field), usual, field.get("description", "").replace("|", r"\|")
            if name not in OWN_SECTIONS:
                yield from keys(field, prefix=f"{prefix}{name}.")
                yield from keys(field.get("items", {}), prefix=f"{prefix}{name}[].")


def settings_table(model, leave_out=()):
    rows = [f"| {' | '.join(row)} |" for row in keys(schema.settings_schema(model), leave_out)]
    return "\n".join(["| Key | Values | Default | Meaning |", "|---|---|---|---|", *rows]) if rows else ""


def prose(thing):
    """A docstring as Markdown, with its examples fenced."""
    text = inspect.cleandoc(vars(thing).get("__doc__") or "") if inspect.isclass(thing) else inspect.getdoc(thing)
    if inspect.isclass(thing) and text.startswith(f"{thing.__name__}("):
        return ""  # A dataclass without a docstring is given its signature for one.
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text or "", flags=re.MULTILINE)


def scenario_page():
    yield "# Scenario reference"
    yield "Every key, by the table that holds it. [Scenarios](../scenarios.md) shows how they fit together."
    for title, model in (("Top level", Scenario), ("`[population]`", Population), ("`[[events]]`", Event)):
        yield from (f"## {title}", prose(model), settings_table(model))
    for title, family in FAMILIES.items():
        yield from (f"## {title.capitalize()}", shared := settings_table(family))
        for name, member in schema.built_in(family).items():
            yield f'### `{family.registry_key} = "{name}"`'
            yield from (prose(member), settings_table(member, family.model_fields if shared else ()))


def source_of(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def call(name, function):
    """As it is written in the source, since evaluated annotations differ between versions of Python."""
    written = source_of(function)
    written.args.args = [argument for argument in written.args.args if argument.arg not in ("self", "cls")]
    returns = f" -> {ast.unparse(written.returns)}" if written.returns and written.name != "__init__" else ""
    return f"`{name}({ast.unparse(written.args)}){returns}`".replace("'", '"')


def fields(kind):
    texts = schema.descriptions(kind)
    for field in source_of(kind).body:
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            default = f" = {ast.unparse(field.value)}" if field.value else ""
            name = field.target.id
            yield f"- `{name}: {ast.unparse(field.annotation)}{default}` {texts.get(name, '')}".rstrip()


def is_written(member):
    return inspect.isfunction(member) and "hedgerow" in member.__code__.co_filename


def entry(name, thing):
    if inspect.ismodule(thing):
        yield from (f"## `{name}`", prose(thing))
        members = {member: getattr(thing, member) for member in thing.__all__}
        registered = [key for key, kind in members.items() if inspect.isclass(kind) and issubclass(kind, Registered)]
        if registered:
            yield "Classes that take a [scenario's keys](scenario.md): " + ", ".join(map("`{}`".format, registered))
        for member in sorted(members.keys() - registered):
            yield from entry(f"{name}.{member}", members[member])
        return
    yield from (f"### `{name}`", call(name, thing) if not inspect.isclass(thing) else "", prose(thing))
    if inspect.isclass(thing):
        methods = {key: getattr(method, "__func__", method) for key, method in list(vars(thing).items())}
        methods = {key: method for key, method in methods.items() if is_written(method)}
        if "__init__" in methods and not issubclass(thing, Settings):
            yield call(name, methods["__init__"])
        yield "\n".join(fields(thing))
        yield "\n".join(
            f"- {call(key, method)} {' '.join(prose(method).split())}".rstrip()
            for key, method in methods.items()
            if not key.startswith("_") and not key.startswith("model_")
        )


def python_page():
    yield from ("# Python reference", "After `import hedgerow as hr`.", "## Functions and classes")
    things = {name: getattr(hedgerow, name) for name in hedgerow.__all__}
    for name in sorted(things, key=lambda name: (inspect.ismodule(things[name]), name[0].isupper(), name)):
        yield from entry(f"hr.{name}", things[name])


def page(paragraphs):
    return "\n\n".join([NOTICE, *filter(None, paragraphs)]) + "\n"


def files():
    return {
        ROOT / "docs/reference/scenario.md": page(scenario_page()),
        ROOT / "docs/reference/python.md": page(python_page()),
        ROOT / "docs/reference/commands.md": page([app.generate_docs().strip()]),
        ROOT / "src/hedgerow/scenario.schema.json": json.dumps(schema.scenario_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
