"""What each command does. It returns the text to print, so that nothing is printed if it fails."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fastmetrics._runtime.problems import warn
from fastmetrics.cli import choices
from fastmetrics.cli.output import as_json, show_columns, show_result
from fastmetrics.evaluation.compare import compare_models
from fastmetrics.evaluation.evaluate import evaluate, run
from fastmetrics.evaluation.intervals import IntervalRequest
from fastmetrics.evaluation.lists import evaluate_trec
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import columns_of
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job
from fastmetrics.evaluation.tables import format_table
from fastmetrics.metrics.catalog import REGISTRY

_REPORT_LEVEL = 0.95


def _metrics(options: Namespace, pred: str | None, scores: list[str], most: int | None = None) -> Any:
    specs = None if options.metrics is None else choices.named_metrics(options.metrics)
    if options.true is None and (specs is None or Plan(specs).needs_truth):
        raise ValueError("--true is needed: the column of labels, targets or relevance.")
    if specs is not None:
        return specs
    names = choices.fitting_metrics(options, pred, scores)[:most]
    warn(f"No --metrics was given, so these were chosen: {','.join(names)}")
    return names


def _resampling(options: Namespace) -> dict[str, Any]:
    return {"ci": options.ci, "n_resamples": options.resamples, "random_state": options.seed}


def _shown(result: Result, options: Namespace) -> str:
    for note in result.footnotes():
        warn(note)
    return show_result(result, options.format)


def run_evaluate(options: Namespace) -> str:
    scores = options.score or []
    plan = Plan(
        _metrics(options, options.pred, scores),
        None,
        choices.positive_label(options),
        convention=options.convention,
    )
    score = scores[0] if len(scores) == 1 else scores or None
    given = columns_of(
        options.true,
        options.pred,
        score,
        options.weight,
        options.query,
        options.item,
        cluster=options.cluster,
    )
    level, by = options.ci, options.by and list(dict.fromkeys(options.by))
    if level is None and options.report and all(entry.metric.unit for entry in plan.entries):
        level = _REPORT_LEVEL
    job = Job(
        plan, IntervalRequest.checked(plan, level, "auto", options.resamples, options.seed, options.cluster)
    )

    def scored(job: Job, by: Any) -> Result:
        return run(job, given, by, options.files, options.nan_policy, options.memory_limit)

    if options.report is None:
        return _shown(scored(job, by), options)
    from fastmetrics.cli.report import Report

    report = Report(options, plan, level)
    overall = scored(job._replace(show_rows=report.draw_rows), None)
    result = scored(job, by) if by else overall
    report.write(overall, result if by else None)
    if options.ci is None:
        result.ci, result.se = {}, {}
    return _shown(result, options)


def run_compare(options: Namespace) -> str:
    models = options.score or options.pred or []
    if len(set(models)) < 2 or (options.score and options.pred):
        raise ValueError("Name two or more different columns, all with --score or all with --pred.")
    table = compare_models(
        _metrics(options, options.pred and models[0], models[:1] if options.score else [], most=1),
        options.true,
        models,
        method=options.method,
        sample_weight=options.weight,
        query=options.query,
        item=options.item,
        cluster=options.cluster,
        pos_label=choices.positive_label(options),
        data=options.files,
        nan_policy=options.nan_policy,
        memory_limit=options.memory_limit,
        convention=options.convention,
        **_resampling(options),
    )
    columns = table.columns()
    if options.format == "json" and len(table.comparisons) == 1:
        return as_json({name: values[0] for name, values in columns.items()})
    return show_columns(columns, table.n_keys, options.format)


def run_trec(options: Namespace) -> str:
    metrics = choices.named_metrics(options.metrics)
    result = evaluate_trec(
        metrics, options.qrels, options.run, min_relevance=options.min_relevance, **_resampling(options)
    )
    return _shown(result, options)


def _lines(path: str) -> list[str]:
    """Only a line feed ends a line, because other breaks occur within the sentences of test sets."""
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: it is not UTF-8 text, from byte {error.start} on.") from None
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def run_text(options: Namespace) -> str:
    hypotheses, references = _lines(options.hypotheses), [_lines(path) for path in options.references]
    for path, lines in zip(options.references, references, strict=True):
        if len(lines) != len(hypotheses) or not lines:
            raise ValueError(
                f"{options.hypotheses} has {len(hypotheses)} lines, and {path} has {len(lines)}."
            )
    settings = {"bleu": {"tokenize": options.tokenize}, "meteor": {"wordnet": options.wordnet}}
    metrics = choices.named_metrics(options.metrics)
    for spec in metrics:
        spec.options.update({k: v for k, v in settings.get(spec.name, {}).items() if v is not None})
    result = evaluate(metrics, list(zip(*references, strict=True)), y_pred=hypotheses, **_resampling(options))
    return _shown(result, options)


def run_list(_: Namespace) -> str:
    names = sorted(REGISTRY)
    found = [REGISTRY[name] for name in names]
    columns = {
        "metric": names,
        "needs": [f"--{m.input[2:]}" + (" --query" if m.unit == "query" else "") for m in found],
        "better": ["higher" if m.greater_is_better else "lower" for m in found],
        "options": [", ".join(m.option_names) for m in found],
    }
    return format_table(columns, len(columns), limit=None)


def run_demo(options: Namespace) -> None:
    from fastmetrics.cli import demo

    demo.run_demo(options.rows)


def run_warmup(_: Namespace) -> str:
    from fastmetrics.cli.warmup import warm_up

    return warm_up()
