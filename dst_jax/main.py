"""The command line: flags and dispatch."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from dst_jax import buckets, commands, compilations, corpora, evaluation, hub, process
from dst_jax.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments and arguments[0].startswith("-") and arguments[0] not in ("-h", "--help"):
        arguments.insert(0, "train")
    parser = _parser()
    flags, rest = parser.parse_known_args(arguments)
    if rest and flags.run is not commands.train:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    flags.overrides = rest
    process.log_to_stderr()
    compilations.cache_all()
    process.collect_garbage_rarely()
    process.keep_freed_memory()
    try:
        commands.run(flags)
    except BrokenPipeError:  # As in `dst-jax convert ... | head`.
        return 141
    except (InputError, OSError) as error:
        print(f"dst-jax: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("dst-jax: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dst-jax", description="Dialogue state tracking. The default command is train."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        added = subparsers.add_parser(run.__name__, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(run=run)
        return added

    train = command(commands.train, "Train, score and export a tracker. The same command again resumes the run.")
    evaluate = command(commands.evaluate, "Score a tracker on labelled dialogues.")
    predict = command(commands.predict, "Write the state after each turn, as JSON Lines.")
    score = command(commands.score, "Score any model's predictions against gold labels.")
    convert = command(commands.convert, "Write dialogues of any known format as JSON Lines.")
    report = command(commands.report, "Write one HTML page that analyses a tracker's or a file's predictions.")
    chat = command(commands.chat, "Type a conversation, and see the state after each turn.")
    serve = command(commands.serve, "Answer POST /track over HTTP, with a demo page at /.")

    _add_training_flags(train)
    subject = report.add_mutually_exclusive_group()
    for each in evaluate, predict, subject, chat, serve:
        each.add_argument(
            "--model", type=_model, metavar="DIR", help="a saved model's folder or Hub name (default: the shipped one)"
        )
    score.add_argument(
        "--gold", required=True, type=_location, metavar="PATH", help="labelled dialogues, in any format"
    )
    for each in score, subject:
        each.add_argument(
            "--predictions",
            required=each is score,
            type=_location,
            metavar="PATH",
            help="predicted states, as JSON Lines or in MultiWOZ_Evaluation's format",
        )
    report.add_argument("--against", type=_location, metavar="PREDICTIONS", help="a second system to compare with")
    for each in evaluate, predict, convert, report:
        each.add_argument(
            "--data", required=True, type=_location, metavar="PATH", help="a file, folder or zip of dialogues"
        )
    for each in evaluate, predict, score, convert, report:
        each.add_argument("--split", choices=corpora.SPLITS, help="default: test, if the data has splits")
    for each in evaluate, score, report:
        _add_scoring_flags(each)
    for each in train, evaluate, score:
        each.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    for each in predict, convert:
        each.add_argument("--output", type=_path, metavar="FILE", help="default: standard output")
    report.add_argument("--output", required=True, type=_path, metavar="FILE", help="the page, such as report.html")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", default=8000, type=int, help="default: %(default)s")
    return parser


def _add_training_flags(train: argparse.ArgumentParser) -> None:
    train.epilog = "--config.KEY=VALUE overrides a setting, such as max_minutes, max_steps or seed."
    train.add_argument(
        "--config",
        required=True,
        metavar="NAME[:CORPUS]",
        help="a config's path or shipped name (htsi, htsi_scratch, htsi_bert, correctable, paper/htsi, ...);"
        f" CORPUS is one of {', '.join(corpora.CORPORA)}",
    )
    train.add_argument(
        "--data",
        action="append",
        default=[],
        type=_location,
        metavar="PATH",
        help="a file, folder or zip of labelled dialogues; may be repeated (default: CORPUS, or the built-in one)",
    )
    train.add_argument(
        "--workdir", type=_location, metavar="DIR", help="a folder or gs:// path (default: runs/CONFIG-DATA)"
    )
    hosts = train.add_argument_group("several hosts, each running the same command")
    hosts.add_argument("--distributed", action="store_true", help="find the other hosts of a TPU slice or a Slurm job")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or name process 0's address, with the next two")
    hosts.add_argument("--processes", type=int, metavar="N")
    hosts.add_argument("--process-id", type=int, metavar="I", help="from 0")


def _add_scoring_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--schema",
        type=_location,
        metavar="CORPUS|FILE",
        help="the slots that slot accuracy counts (default: the model's, or else the gold corpus's)",
    )
    command.add_argument(
        "--match",
        choices=evaluation.MATCHING_RULES,
        default=evaluation.DEFAULT_PROTOCOL.matching,
        help="caseless ignores letter case; loose also spaces, apostrophes and hyphens; multiwoz respells both states"
        " by that corpus's conventions (default: %(default)s)",
    )


def _model(text: str) -> Path | str:
    location = _location(text)
    if hub.is_name(str(location)) and not hub.is_name(text):  # `Path` has made `./a/b` look like a name on the Hub.
        raise argparse.ArgumentTypeError(f"{text}: no such folder")
    return location


def _location(text: str) -> Path | str:
    """A bucket's path stays text, as `Path` would mangle it."""
    return text if text.startswith(buckets.PREFIX) else _path(text)


def _path(text: str) -> Path:
    if re.match(r"\w+://", text):
        raise argparse.ArgumentTypeError(
            f"{text}: inputs and --workdir may be {buckets.PREFIX} paths; all else is local"
        )
    if not text:  # Path("") is the working folder, which an unset shell variable does not mean.
        raise argparse.ArgumentTypeError("the path is empty")
    # Shells leave the ~ of --data=~/x, and Path.expanduser raises on a name like ~x.
    return Path(os.path.expanduser(text))  # noqa: PTH111


if __name__ == "__main__":
    sys.exit(main())
