"""The public functions as commands. With no command, it starts the app."""

import atexit
import gc
import io
import json
import os
import runpy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import click

import explorer
from explorer import fields
from explorer.analyses.common import request
from explorer.analyses.common.request import Request, Result, Side, flag
from explorer.engine.edit import Edit
from explorer.errors import ExplorerError
from explorer.fields import Field

_USUAL_THRESHOLD = gc.get_threshold()[0]
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class _Commands(click.Group):
    """An analysis becomes a command when it is asked for, so that only its request is imported."""

    def list_commands(self, context: click.Context) -> list[str]:
        analyses = (name.replace("_", "-") for name in request.names())
        return sorted([*super().list_commands(context), *analyses])

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if (function := name.replace("-", "_")) in request.names():
            return _command(request.named(function))
        return super().get_command(context, name)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(explorer.__version__)
@click.pass_context
def commands(context: click.Context) -> None:
    """See whether language models represent different languages alike.

    With no command, this opens the app in your browser.
    """
    if context.invoked_subcommand is None:
        _serve()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a prompt's script
    # Torch and transformers make many lasting objects. Searching them for garbage, while
    # they are imported and again at exit, would add seconds to every command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        commands(prog_name="crosslingual-explorer")
    except ExplorerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)


def _serve(*options: str) -> None:
    """Streamlit reads the .streamlit folder beside the script, wherever it is started from."""
    from explorer.runtime import settings

    script = str(settings.app_folder() / "streamlit_app.py")
    # In this process: on Windows, exec would split a path at its spaces, and orphan the server.
    gc.set_threshold(_USUAL_THRESHOLD)
    sys.argv = ["streamlit", "run", script, *options]
    runpy.run_module("streamlit", run_name="__main__")


@contextmanager
def _running(scheduler: str | None, precision: Any = None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(explorer.using_precision(precision))
        if scheduler:
            stack.enter_context(explorer.cluster(scheduler))
        yield


def _option(field: Field, about: str) -> click.Option:
    kinds, required = field.kinds, field.default is fields.REQUIRED
    look: dict[str, Any] = {
        "type": next(kind for kind in (*kinds, str) if kind in (int, float, str))
    }
    if bool in kinds:
        look = {"is_flag": True}
    elif get_origin(kinds[0]) is Literal:
        look = {"type": click.Choice(get_args(kinds[0]))}
    elif Side in kinds or Result in kinds or Edit in kinds:
        look["metavar"] = (
            "LANGUAGE=MODEL" if Side in kinds else "JSON" if Edit in kinds else "SAVED.json"
        )
    if not required and field.default is not None:
        look |= {
            "default": field.default,
            "show_default": bool(field.default) or field.default == 0,
        }
    about += " Once for each." * field.takes_list
    return click.Option(
        [flag(field), field.name], help=about, required=required, multiple=field.takes_list, **look
    )


def _argument(field: Field, given: Any) -> Any:
    if isinstance(given, tuple):
        items = [_argument(field, item) for item in given]
        return items[0] if len(items) == 1 and field.takes_one else items
    if Side in field.kinds:
        if "=" not in given:
            raise ExplorerError(f"{flag(field)} takes LANGUAGE=MODEL, such as fra=mbert.")
        return tuple(given.split("=", 1))
    if Edit in field.kinds:
        try:
            return Edit(**json.loads(given))
        except (ValueError, TypeError):
            raise ExplorerError(
                '--edit takes JSON such as {"layer": 3, "vector": [...]}.'
            ) from None
    return explorer.load(given) if Result in field.kinds else given


class _Output(NamedTuple):
    """What to save and print of a result."""

    out: tuple[Path, ...]
    view: str | None
    option: tuple[str, ...]
    title: str | None
    columns: int
    table: str | None

    def check(self) -> None:
        from explorer.analyses.common.saving import require_savable

        for path in self.out:
            require_savable(path)
        if not all("=" in option for option in self.option):
            raise ExplorerError("--option takes NAME=VALUE, such as layer=8.")

    def give(self, result: Any) -> None:
        options = result.figure(self.view).read(option.split("=", 1) for option in self.option)
        options |= {} if self.title is None else {"title": self.title}
        shown = result.figure(self.view, **options)
        for path in self.out:
            result.save(path, self.view, columns=self.columns, table=self.table, **options)
        click.echo("\n".join([shown.verdict, *result.notes]))
        if not self.out:
            table = shown.table if self.view or options else result.overview()
            click.echo(
                "\n" + table.to_string(index=False, max_rows=200, float_format="{:.4g}".format)
            )


def _output_options() -> list[click.Parameter]:
    def option(name: str, about: str, **more: Any) -> click.Option:
        more.setdefault("metavar", "TEXT")
        return click.Option([f"--{name}", f"shown_{name}"], help=about, **more)

    return [
        option(
            "out",
            "Save as csv, json, tex, svg, pdf, png or html.",
            multiple=True,
            type=Path,
            metavar="FILE",
        ),
        option("view", "Which of the result's figures."),
        option(
            "option",
            "One of the figure's options, such as layer=8 or y_title=CKA. A list takes one for "
            "each item: pair=English, pair=French.",
            multiple=True,
            metavar="NAME=VALUE",
        ),
        option("title", "The figure's title."),
        option(
            "columns",
            "The figure's width in a paper.",
            type=click.IntRange(1, 2),
            default=2,
            metavar="1|2",
        ),
        option("table", "For csv and tex: main, or another of the result's tables."),
    ]


def _command(asked: type[Request[Any]]) -> click.Command:
    known, about = fields.of(asked), asked.documentation()

    def run(scheduler: str | None, precision: str | None, **given: Any) -> None:
        wanted = _Output(**{name: given.pop(f"shown_{name}") for name in _Output._fields})
        wanted.check()  # before the work, which may take long
        with _running(scheduler, precision):
            chosen = {name: value for name, value in given.items() if value not in (None, ())}
            result = asked(**{n: _argument(known[n], v) for n, v in chosen.items()}).prepare().run()
        wanted.give(result)

    options: list[click.Parameter] = [
        *(_option(field, about[name]) for name, field in known.items()),
        *_output_options(),
        click.Option(["--precision"], help="float32 (the default) or bfloat16."),
    ]
    name = asked.name().replace("_", "-")
    return _scheduler(click.Command(name, callback=run, params=options, help=asked.__doc__))


@commands.command()
@click.option(
    "--model", "models", multiple=True, required=True, help="A model for visitors; once for each."
)
@click.option("--address", default="127.0.0.1", help="Keep the default behind a reverse proxy.")
@click.option("--name", "names", multiple=True, help="The host name that visitors use.")
def host(models: tuple[str, ...], address: str, names: tuple[str, ...]) -> None:
    """Serve the app to others, with the listed models only."""
    from explorer.analyses.common.planning import locate
    from explorer.runtime import hosting

    os.environ[hosting.VARIABLE] = ",".join(model.name for model in locate(*models))
    allowed = [
        f"--server.allowedHosts={name}" for name in ("localhost", "127.0.0.1", address, *names)
    ]
    _serve(
        f"--server.address={address}",
        "--server.headless=true",
        "--server.maxUploadSize=20",
        *allowed,
    )


@commands.command()
@click.option("--out", type=Path, required=True, help="The folder for the atlas files.")
@click.option("--model", "models", multiple=True, help="By default mBERT and both XLM-R.")
@click.option("--language", "languages", multiple=True, help="By default all 43.")
@_scheduler
def atlas(
    out: Path, models: tuple[str, ...], languages: tuple[str, ...], scheduler: str | None
) -> None:
    """Build the neuron atlas. It resumes where it stopped."""
    from explorer.models.catalogue import ENCODERS

    with _running(scheduler):
        for path in explorer.build_atlas(out, models or ENCODERS, languages):
            click.echo(path)


@commands.command()
@_scheduler
def reproduce(scheduler: str | None) -> None:
    """Print the published Goldfish figures beside ours.

    Exits 0 only if every check ran and agrees.
    """
    with _running(scheduler):
        table = explorer.reproduce()
    for (check, reason), rows in table.groupby(["check", "reason"], sort=False):
        columns = rows[["item", "published", "ours", "status"]]
        click.echo(
            f"{check}: not run. {reason}"
            if reason
            else f"{check}\n{columns.to_string(index=False)}\n"
        )
    counts = table["status"].value_counts()
    click.echo(
        ", ".join(
            f"{status}: {counts.get(status, 0)}" for status in ("agrees", "differs", "not run")
        )
    )
    sys.exit(0 if (table["status"] == "agrees").all() else 1)


@commands.command(params=_output_options())
@click.argument("saved", type=Path)
def show(saved: Path, **given: Any) -> None:
    """Print or export a saved result, without any model."""
    wanted = _Output(**{name: given[f"shown_{name}"] for name in _Output._fields})
    wanted.check()
    wanted.give(explorer.load(saved))


@commands.command()
@click.argument("folder", type=Path)
@click.argument("saved", type=Path, nargs=-1)
@click.option("--title", default="Crosslingual Explorer", help="The heading of the first page.")
def site(folder: Path, saved: tuple[Path, ...], title: str) -> None:
    """Write static pages: the tour and the gallery, or else your SAVED results in their order."""
    from explorer.teaching import site

    click.echo(site.write(folder, [explorer.load(file).figure() for file in saved], title))


@commands.command()
def prepare() -> None:
    """Download and compute what a class needs to change the examples offline."""
    from explorer import upkeep

    for line in upkeep.prepare():
        click.echo(line)


@commands.command()
def doctor() -> None:
    """Report the device, the models at hand and the cache."""
    from explorer import upkeep

    for name, value in upkeep.doctor().items():
        click.echo(f"{name}: {value}")


@commands.command("clear-cache")
def clear_cache() -> None:
    """Forget all computed results. Downloads stay."""
    from explorer.runtime import cache

    cache.clear()
