"""The `seqlab` command. Heavy imports wait until a command needs them, so that `--help` answers at once."""

import io
import json
import shlex
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import seqlab
from seqlab import api
from seqlab.errors import InputError
from seqlab.reports.text import printable

if TYPE_CHECKING:
    from seqlab.reports.results import Results

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

RACES = "layer, step, runs, token, scan, blocks, forward, inference, ffnn, ragged, vanishing, busy, workqueue, "
RACES += "crowded, long_text, models, epoch"
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="A file of your own; - is standard input.")]
ValidData = Annotated[Path | None, Option("--valid", metavar="FILE", help="Your own validation split.")]
TestData = Annotated[Path | None, Option("--test", metavar="FILE", help="Your own test split.")]
Kind = Annotated[
    str | None, Option(metavar="JOB", help="text, classification, sequences, tagging, forecasting or translation.")
]
TextColumn = Annotated[str | None, Option(metavar="NAME", help="The column of texts: a name, or a number from 1.")]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of labels or tags, or to forecast.")]
Saved = Annotated[Path, Argument(metavar="MODEL", help="From `train --save`, or a comparison's best.safetensors.")]
Backend = Annotated[
    str | None, Option(metavar="NAME", help="cpu (the default), cuda, or numpy for the float64 reference.")
]
OwnClass = Annotated[
    list[str] | None, Option("--arch", metavar="FILE.py:CLASS", help="The class of each PyTorch module in the model.")
]
More = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting in `seqlab list settings`.")]


def _settings(pairs: list[str] | None, **options: Any) -> dict[str, Any]:
    settings = {key: value for key, value in options.items() if value is not None}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text  # a word needs no quotes here
        key = key.strip().replace("-", "_")
        if settings.setdefault(key, value) != value:
            raise InputError(f"{key} is given twice, as {settings[key]} and as {value}")
    return settings


def _quoted(path: Path) -> str:
    """The path as this system's shell takes it."""
    return subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))


def _show(results: "Results", folder: Path) -> None:
    from seqlab.reports import KEPT_FILE
    from seqlab.reports.decision import decision
    from seqlab.reports.formats.terminal import print_table
    from seqlab.reports.tables.headline import headline
    from seqlab.reports.tables.scores import score_tables

    section = decision(results.without_mixtures())
    for table in section.tables or (headline(results.without_mixtures()), *score_tables(results)):
        print_table(table)
    for paragraph in section.closing:
        print(f"\n{textwrap.fill(printable(paragraph), 100)}")
    if section.tables and (folder / KEPT_FILE).exists():
        print(f"\nTo use it: seqlab predict {printable(_quoted(folder / KEPT_FILE))} --data FILE")
    print(f"\nThe full report: {printable(str(folder / 'report.html'))}")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"seqlab {seqlab.__version__}")
        raise typer.Exit


@app.callback()
def options(version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    """Measure how neural sequence architectures compare in memory, speed and accuracy. Start with `seqlab compare`."""


@app.command()
def compare(
    study: Annotated[str | None, Argument(help="A built-in study or a TOML file.  [default: default]")] = None,
    arch: Annotated[list[str] | None, Option(metavar="NAME", help="One more column: a name, or file.py:Class.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The results folder.  [default: results/NAME]")] = None,
    data: Data = None,
    valid: ValidData = None,
    test: TestData = None,
    kind: Kind = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    backend: Backend = None,
    workers: Annotated[int | None, Option(help="Processes.  [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    pilot: Annotated[bool, Option("--pilot", help="Score validation data only. A full run reuses the tuning.")] = False,
    published: Annotated[
        bool, Option("--published", help="Train only --arch; the rest come from seqlab's record.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the runs and estimate their time.")] = False,
    more: More = None,
) -> None:
    """Run a study and write its report."""
    from seqlab.run.in_memory import as_files
    from seqlab.study.commands import choose_study, run_study
    from seqlab.study.estimate import estimate

    reading = {
        "valid_data": valid,
        "test_data": test,
        "kind": kind,
        "text_column": text_column,
        "label_column": label_column,
    }
    with as_files({"data": data, **_settings(more, backend=backend, pilot=pilot or None, **reading)}) as given:
        chosen, folder = choose_study(study, out, data=given.pop("data"), added=arch or (), settings=given)
        if dry_run:
            return print(estimate(chosen, folder, workers, published))
        try:
            _show(run_study(chosen, folder, workers=workers, address=scheduler, published=published), folder)
        except KeyboardInterrupt:
            print("Stopped. Finished runs are kept, so the same command goes on from here.", file=sys.stderr)
            raise


@app.command()
def train(
    arch: Annotated[
        str | None, Option(metavar="NAME", help="An architecture in `seqlab list`, or file.py:Class.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="A task in `seqlab list`, or file.py:Class.")] = None,
    data: Data = None,
    valid: ValidData = None,
    test: TestData = None,
    kind: Kind = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    length: Annotated[int | None, Option(help="The lag; for text, the steps of truncated BPTT.")] = None,
    hidden: Annotated[int | None, Option(help="Units in a layer.")] = None,
    batch: Annotated[int | None, Option(help="Sequences in a batch.")] = None,
    steps: Annotated[int | None, Option(help="Most training steps.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the initial weights and the batches.  [default: 0]")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Where to save the model, as safetensors.")] = None,
    again: Annotated[
        Path | None, Option(metavar="DIR", help="A results folder, to train one of its rows again.")
    ] = None,
    row: Annotated[int | None, Option(help="That row of results.csv, from 1.")] = None,
    backend: Backend = None,
    more: More = None,
    as_json: Json = False,
) -> None:
    """Train one model, with settings that suit the task."""
    reading = {
        "valid_data": valid,
        "test_data": test,
        "kind": kind,
        "text_column": text_column,
        "label_column": label_column,
    }
    sizes = {"length": length, "hidden": hidden, "batch": batch, "steps": steps}
    given = _settings(more, arch=arch, task=task, data=data, seed=seed, backend=backend, save=save, **sizes, **reading)
    if (again is None) != (row is None) or not (again or "arch" in given):
        raise InputError("give --arch, or both --again and --row")
    record = api.train_again(again, row, **given) if again and row is not None else api.train(**given)
    print(json.dumps(record.row()) if as_json else "\n".join(map(printable, record.summary())))


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results folders, or asv's.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: the one folder, or results/combined]")] = None,
) -> None:
    """Write the report again, from one or several results folders."""
    from seqlab.reports.formats.terminal import print_table
    from seqlab.study.commands import asv_folder, report_again, report_asv

    if len(folders) == 1 and (found := asv_folder(folders[0])):
        tables, target = report_asv(found, out)
        for table in tables:
            print_table(table)
        return print(f"\nThe full report: {printable(str(target / 'report.html'))}")
    _show(*report_again(folders, out))


@app.command()
def inspect(
    file: Annotated[Path, Argument(metavar="FILE")],
    kind: Kind = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    more: More = None,
    as_json: Json = False,
) -> None:
    """Show how a file of your own is read."""
    from seqlab.inspection import describe

    facts = api.inspect(file, **_settings(more, kind=kind, text_column=text_column, label_column=label_column))
    print(json.dumps(facts) if as_json else "\n".join(map(printable, describe(facts))))


def _piped_lines() -> list[str]:
    try:
        return [line.rstrip("\n") for line in io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig")]
    except UnicodeDecodeError:
        raise InputError("standard input is not UTF-8; give a file with --data and --set encoding=NAME") from None


@app.command()
def predict(
    model: Saved,
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="[default: standard input's lines]")] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Lines of text, a table, or a series.")] = None,
    beam: Annotated[int | None, Option(min=1, max=100, help="An encoder-decoder's beam width.")] = None,
    arch: OwnClass = None,
    text_column: TextColumn = None,
    more: More = None,
    as_json: Json = False,
) -> None:
    """Label, tag, rewrite or score new text, or forecast a series, with a saved model."""
    from seqlab.run.in_memory import as_files
    from seqlab.saved.inputs import read_inputs
    from seqlab.saved.prediction import prediction_line

    trained = api.load(model, beam=beam, arch=arch)
    if data and texts:
        raise InputError("give texts or --data, not both")
    if not data and (trained.job.reads_numbers or (not texts and sys.stdin.isatty())):
        raise InputError("give the numbers with --data" if trained.job.reads_numbers else "give a text, or --data")
    if (reading := _settings(more, text_column=text_column)) and not data:
        raise InputError(f"{next(iter(reading))} would do nothing: predict's settings say how to read a --data file")
    with as_files({"data": data}) as given:
        inputs = read_inputs(trained.checkpoint.task, Path(given["data"]), reading) if data else texts
    answers = trained.predict(inputs if data or texts else _piped_lines())
    if as_json:
        return print(json.dumps({"predictions": answers}))
    sys.stdout.writelines("\t".join(map(printable, prediction_line(answer))) + "\n" for answer in answers)


@app.command()
def sample(
    model: Saved,
    prompt: Annotated[str, Option(help="Text to go on from.")] = "",
    tokens: Annotated[int, Option(help="Characters or words to add.")] = 300,
    temperature: Annotated[float, Option(help="0 takes the likeliest token; higher is wilder.")] = 1.0,
    seed: Annotated[int | None, Option(min=0, help="Fixes the draw.")] = None,
    arch: OwnClass = None,
) -> None:
    """Write text with a saved language model."""
    text = api.load(model, arch=arch).sample(prompt, tokens, temperature, seed)
    print(*map(printable, text.expandtabs().split("\n")), sep="\n")


@app.command()
def export(
    model: Saved,
    to: Annotated[str, Option(metavar="FORMAT", help="pytorch, for a folder with model.py; or onnx, for one file.")],
    out: Annotated[Path, Option(metavar="PATH", help="The folder or the file to write.")],
    series: Annotated[str | None, Option(metavar="ID", help="Of a forecaster of several series, which one.")] = None,
) -> None:
    """Write a saved model for use without seqlab."""
    remarks = api.export_model(model, to, out, series)
    print(textwrap.fill(" ".join([f"Wrote {printable(str(out))}.", *remarks]), 100))


@app.command()
def describe(
    arch: Annotated[str, Argument(help="A cell in `seqlab list`, or file.py:Class.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write equations.tex and diagram.svg there.")] = None,
    more: More = None,
) -> None:
    """Print a cell's equations and their derivatives."""
    print(api.describe(arch, out, **_settings(more)))


@app.command()
def explain(
    model: Saved,
    text: Annotated[str | None, Argument(help="For the model to read.  [default: an example of its task]")] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="A text, a table or a series to read instead.")] = None,
    row: Annotated[int | None, Option(min=1, help="Which example of a labelled file.  [default: 1]")] = None,
    label: Annotated[str | None, Option(help="The right answer to the text.")] = None,
    unit: Annotated[int | None, Option(help="The unit that colours the text.  [default: the liveliest]")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: results/inside-MODEL]")] = None,
    arch: OwnClass = None,
) -> None:
    """Show a saved model's gates, states and gradients on one input."""
    from seqlab.reports.formats.terminal import print_table
    from seqlab.saved.checkpoint import read_checkpoint
    from seqlab.saved.examples import example_in
    from seqlab.study.commands import check_unclaimed, write_document

    if data and text:
        raise InputError("give a text or --data, not both")
    if row and not data:
        raise InputError("--row would do nothing without --data")
    given, right = example_in(read_checkpoint(model), data, row) if data else (text, None)
    check_unclaimed(folder := out or Path("results", f"inside-{model.stem}"))
    document = api.explain(model, given, unit=unit, arch=arch, right=label or right).document()
    write_document(document, folder, {})
    print(printable(document.lead))
    for table in document.sections[0].tables:
        print_table(table)
    print(f"The figures: {printable(str(folder / 'report.html'))}")


@app.command()
def embeddings(model: Saved, out: Annotated[Path, Argument(metavar="FILE")]) -> None:
    """Export a saved model's embeddings in word2vec's text format."""
    from seqlab.saved.prediction import export_embeddings

    export_embeddings(model, out)


@app.command()
def speed(
    kinds: Annotated[list[str] | None, Argument(help=f"{RACES}, or all.  [default: layer step]")] = None,
    quick: Annotated[bool, Option("--quick", help="Only the first shape of each architecture.")] = False,
    random: Annotated[int, Option(min=0, metavar="N", help="Draw N shapes for each architecture instead.")] = 0,
    seed: Annotated[int | None, Option(min=0, help="Fixes the draw.")] = None,
    backend: Annotated[str, Option(metavar="NAME", help="cpu, or cuda to race cuDNN.")] = "cpu",
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a report with a figure there.")] = None,
    as_json: Json = False,
) -> None:
    """Time layers and training steps beside PyTorch and JAX."""
    from seqlab.reports.formats.terminal import print_table
    from seqlab.reports.race import race_document, race_tables
    from seqlab.speed.race import race
    from seqlab.speed.shapes import DEFAULT_KINDS
    from seqlab.study.commands import check_unclaimed, write_document

    if not random and seed is not None:
        raise InputError("--seed would do nothing without --random")
    if out:
        check_unclaimed(out)
    outcome = race(kinds or DEFAULT_KINDS, quick, backend, random, seed)
    if out:
        write_document(race_document(outcome), out, {"speed.json": json.dumps(outcome).encode()})
    if as_json:
        return print(json.dumps(outcome))
    for table in race_tables(outcome):
        print_table(table)


@app.command()
def lessons(
    folder: Annotated[Path, Argument(metavar="DIR")],
    solutions: Annotated[bool, Option("--solutions", help="Write the lecturer's edition.")] = False,
) -> None:
    """Write the course as Jupyter notebooks, with homework that nbgrader can mark."""
    from seqlab.teaching.notebooks import write_lessons

    for path in write_lessons(folder, solutions):
        print(printable(str(path)))


@app.command("list")
def list_names(what: Annotated[str | None, Argument(help="One section, or `settings`.")] = None) -> None:
    """Show the architectures, tasks, corpora and studies."""
    from seqlab.catalogue import catalogue

    for title, entries in catalogue(what).items():
        width = max(map(len, entries))
        print(f"{title}:", *(f"  {name:{width}}  {summary}" for name, summary in entries.items()), "", sep="\n")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a file in a code page that lacks ≥ and most of the world's text.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        app()
    except (InputError, OSError, MemoryError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1)
