"""The public functions as commands. With no command, it starts the app."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

import explorer
from explorer.api.commands import COMMANDS, OPTIONS, flag
from explorer.errors import ExplorerError

_TYPES: dict[str, Any] = {"int": int, "float": float}
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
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
    os.execv(sys.executable, [sys.executable, "-m", "streamlit", "run", script, *options])


@contextmanager
def _running(scheduler: str | None, precision: str | None = None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(explorer.using_precision(precision))
        if scheduler:
            stack.enter_context(explorer.cluster(scheduler))
        yield


def _argument(name: str, given: Any) -> Any:
    kind = OPTIONS[name].kind
    if isinstance(given, tuple):
        return [_argument(name, item) for item in given]
    if kind == "side":
        if "=" not in given:
            raise ExplorerError(f"{flag(name)} takes LANGUAGE=MODEL, such as fra=mbert.")
        return tuple(given.split("=", 1))
    return explorer.load(given) if kind == "result" else given


def _add_analysis(name: str) -> None:
    command = COMMANDS[name]

    def run(
        out: tuple[Path, ...],
        view: str | None,
        scheduler: str | None,
        precision: str | None,
        **given: Any,
    ) -> None:
        from explorer.api.result import require_savable

        for path in out:  # before the work, which may take long
            require_savable(path)
        with _running(scheduler, precision):
            arguments = {
                key: _argument(key, v) for key, v in given.items() if v is not None and v != ()
            }
            result = getattr(explorer, name)(**arguments)
        for path in out:
            result.save(path, view)
        click.echo("\n".join([result.verdict_of(view), *result.notes]))
        if not out:
            click.echo(
                "\n"
                + result.overview().to_string(
                    index=False, max_rows=200, float_format="{:.4g}".format
                )
            )

    options = [
        click.Option(
            [flag(parameter), parameter],
            help=OPTIONS[parameter].help,
            required=parameter in command.required.split(),
            multiple=bool(OPTIONS[parameter].repeated_as),
            **(
                {"is_flag": True}
                if OPTIONS[parameter].kind == "flag"
                else {"type": _TYPES.get(OPTIONS[parameter].kind, str)}
            ),
        )
        for parameter in command.parameters
    ]
    options += [
        click.Option(
            ["--out"], multiple=True, type=Path, help="Save as csv, json, tex, svg, pdf or png."
        ),
        click.Option(["--view"], help="Which of the result's figures to save."),
        click.Option(["--precision"], help="float32 (the default) or bfloat16."),
    ]
    commands.add_command(
        _scheduler(
            click.Command(
                name.replace("_", "-"), callback=run, params=list(options), help=command.summary
            )
        )
    )


for _name in COMMANDS:
    _add_analysis(_name)


@commands.command()
@click.option(
    "--model", "models", multiple=True, required=True, help="A model for visitors; once for each."
)
@click.option("--address", default="127.0.0.1", help="Keep the default behind a reverse proxy.")
@click.option("--name", "names", multiple=True, help="The host name that visitors use.")
def host(models: tuple[str, ...], address: str, names: tuple[str, ...]) -> None:
    """Serve the app to others, with the listed models only."""
    from explorer.api.analysis import locate

    os.environ["EXPLORER_HOSTED_MODELS"] = ",".join(model.name for model in locate(*models))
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


@commands.command()
def prepare() -> None:
    """Download and compute all that the tour needs."""
    from explorer.api import upkeep

    for line in upkeep.prepare():
        click.echo(line)


@commands.command()
def doctor() -> None:
    """Report the device, the models at hand and the cache."""
    from explorer.api import upkeep

    for name, value in upkeep.doctor().items():
        click.echo(f"{name}: {value}")


@commands.command("clear-cache")
def clear_cache() -> None:
    """Forget all computed results. Downloads stay."""
    from explorer.runtime import cache

    cache.clear()
