"""Commands import what they need only when they run, so that `--help` is instant."""

import logging
import os
from typing import Any

import click

from gptnt_ray._version import __version__
from gptnt_ray.cli.arena import arena
from gptnt_ray.cli.compare import compare
from gptnt_ray.cli.export import export
from gptnt_ray.cli.partners import partners
from gptnt_ray.cli.players import check_player, doctor, list_names, measure_tokens_per_image, new, package
from gptnt_ray.cli.printing import BAD_INPUT, FAILED, INTERRUPTED, say
from gptnt_ray.cli.questions import questions
from gptnt_ray.cli.replay import replay
from gptnt_ray.cli.report import report
from gptnt_ray.cli.results import results
from gptnt_ray.cli.run import run
from gptnt_ray.cli.score import score
from gptnt_ray.cli.serve import serve_game, view
from gptnt_ray.cli.statics import statics
from gptnt_ray.cli.status import status
from gptnt_ray.cli.submission import submission
from gptnt_ray.cli.suites import generate, generate_missions, manual, rules, suite
from gptnt_ray.cli.why import why
from gptnt_ray.config.errors import InputError


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.relativeCreated / 1000:8.2f} s  {record.name.removeprefix('gptnt_ray.')}: {self.format(record)}")


def _log_verbosely(context: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    logger = logging.getLogger("gptnt_ray")
    if is_verbose and logger.level != logging.DEBUG:
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler := _LogHandler())
        context.call_on_close(lambda: logger.removeHandler(handler))
        context.call_on_close(lambda: logger.setLevel(logging.NOTSET))


def _add_verbose_option(command: click.Command) -> None:
    words = "Log each thing that is done, on standard error."
    click.option("--verbose", "-v", is_flag=True, expose_value=False, callback=_log_verbosely, help=words)(command)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _add_verbose_option(inner)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            say(f"Error: {error}")
            ctx.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group("gptnt-ray", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Run the GPTNT benchmark on Ray, against a built-in simulator.

    Exit status: 0 all done, 1 games still owed or a check failed, 2 bad input, 130 interrupted.
    """
    from gptnt_ray.config.secrets import load_env_file

    os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
    load_env_file()


_FOR_GAMES = (run, arena, status, replay, view, serve_game)
_FOR_RESULTS = (results, why, score, compare, report, partners, submission, export)
_FOR_PLAYERS = (list_names, new, doctor, check_player, measure_tokens_per_image, package)
_FOR_QUESTIONS = (statics, questions)
_FOR_SUITES = (suite, generate_missions, generate, manual, rules)
for _command in (*_FOR_GAMES, *_FOR_RESULTS, *_FOR_PLAYERS, *_FOR_QUESTIONS, *_FOR_SUITES):
    main.add_command(_command)
_add_verbose_option(main)
