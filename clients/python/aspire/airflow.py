"""Airflow callbacks: the DAG is the job, and its tasks are stages, as through OpenLineage.

with DAG("Bload1", **aspire.airflow.callbacks(owner="finance")):
    ...
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from datetime import timezone
from typing import TYPE_CHECKING, Any

from ._client import Client
from ._event import Fields, Status, build, describe
from ._outbox import log
from ._run import emit

if TYPE_CHECKING:
    from typing_extensions import Unpack

Context = Mapping[str, Any]

_SHARED_WITH_TASKS = ("owner", "labels", "business_date", "cycle_id", "environment")


def callbacks(
    default_args: Mapping[str, Any] | None = None, *, client: Client | None = None, **fields: Unpack[Fields]
) -> dict[str, Any]:
    """Keyword arguments for a DAG. `default_args` are the DAG's own, whose callbacks still run."""
    build("dag", "Started", None, fields)
    arguments = dict(default_args or {})
    for key, status in [
        ("on_execute_callback", "Started"),
        ("on_success_callback", "Completed"),
        ("on_failure_callback", "Failed"),
        ("on_retry_callback", "Failed"),
        ("on_skipped_callback", "Aborted"),
    ]:
        own = arguments.get(key) or []
        ours = _guarded(_report_task, status, key == "on_retry_callback", client, fields)
        arguments[key] = [ours, *(own if isinstance(own, (list, tuple)) else [own])]
    return {
        "default_args": arguments,
        "on_success_callback": _guarded(_report_dag, "Completed", client, fields),
        "on_failure_callback": _guarded(_report_dag, "Failed", client, fields),
    }


def report(context: Context, *, client: Client | None = None, **fields: Unpack[Fields]) -> bool:
    """From inside a task, adds fields such as `rows` and `target` to the task's run."""
    return emit(context["dag_run"].dag_id, "Running", client=client, **_task_fields(context, fields))


def _guarded(action: Callable[..., None], *arguments: Any) -> Callable[[Context], None]:
    def callback(context: Context) -> None:
        try:
            action(context, *arguments)
        except Exception:  # noqa: BLE001
            log.exception("the run was not reported")

    return callback


def _run_fields(context: Context, given: Mapping[str, Any]) -> Any:
    dag, dag_run = context.get("dag"), context["dag_run"]
    owners = [owner.strip() for owner in (getattr(dag, "owner", None) or "").split(",")]
    # Midnight in the DAG's zone can be the day before in UTC.
    logical = dag_run.logical_date and dag_run.logical_date.astimezone(getattr(dag, "timezone", timezone.utc))
    return {
        "owner": min((owner for owner in owners if owner not in ("", "airflow")), default=None),
        "run_id": dag_run.run_id,
        "business_date": logical,
        **given,
    }


def _task_fields(context: Context, given: Mapping[str, Any]) -> Any:
    instance = context["ti"]
    is_mapped = instance.map_index is not None and instance.map_index >= 0
    own = {
        "stage": instance.task_id,
        "attempt": instance.try_number,
        "step_id": instance.map_index if is_mapped else None,
    }
    return _run_fields(context, {**own, **given})


def _report_dag(context: Context, status: Status, client: Client | None, given: Fields) -> None:
    fields, dag_run = _run_fields(context, given), context["dag_run"]
    fields["started_at"] = dag_run.start_date
    # The callback can run long after the end, in another process.
    fields["time"] = getattr(dag_run, "end_date", None)
    if status == "Failed":
        fields["message"] = context.get("reason")
    emit(dag_run.dag_id, status, client=client, **fields)


def _report_task(context: Context, status: Status, will_retry: bool, client: Client | None, given: Fields) -> None:
    instance, dag_run = context["ti"], context["dag_run"]
    if status == "Started" and dag_run.start_date:
        # A DAG has no callback for its start. Every task reports the same event, which counts once.
        start = _run_fields(context, given)
        same = uuid.uuid5(uuid.NAMESPACE_URL, f"{dag_run.dag_id}/{dag_run.run_id}/{dag_run.start_date.timestamp()}")
        emit(dag_run.dag_id, "Started", client=client, **{**start, "time": dag_run.start_date, "event_id": same.hex})
    fields = _task_fields(context, {key: value for key, value in given.items() if key in _SHARED_WITH_TASKS})
    labels = {"log_url": getattr(instance, "log_url", None)}
    if status == "Failed":
        labels["will_retry"] = "true" if will_retry else "false"
        error = context.get("exception")
        fields["message"] = describe(error) if isinstance(error, BaseException) else None
    elif status == "Aborted":
        labels["skipped"] = "true"
    fields["labels"] = {**labels, **(fields.get("labels") or {})}
    emit(dag_run.dag_id, status, client=client, **fields)
