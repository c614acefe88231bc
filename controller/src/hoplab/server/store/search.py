"""Finding runs, and the tags and notes that they are found by."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, ColumnElement, Text, cast, exists, func, or_, select, true
from sqlalchemy.orm import Session

from hoplab.errors import BadInput
from hoplab.experiment.differences import differences, written_settings
from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.results.run import ListedRun
from hoplab.model.units import DURATION, RATE, SIZE, share
from hoplab.server.auth.access import Caller
from hoplab.server.store import audit
from hoplab.server.store.history import NEWEST_FIRST, ids_from
from hoplab.server.store.tables import Run, Trial


@dataclass(frozen=True)
class Filter:
    """A run must meet all that are given."""

    search: str = ""
    """Each word must be in the name or the note, be a tag, or start the id."""
    statuses: Sequence[str] = ()
    name: str = ""
    tags: Sequence[str] = ()
    owner: str = ""
    since: datetime | None = None
    before: datetime | None = None
    where: Sequence[str] = ()
    """Each is VARIABLE=VALUE. One trial must have had them all."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        for word in self.search.split():
            in_text = (column.regexp_match(_any_case(word)) for column in (Run.name, Run.note))
            is_tag = Run.tags.contains([word.casefold().replace("\0", "")])
            yield or_(*in_text, is_tag, *ids_from(word))
        if self.statuses:
            yield Run.status.in_(self.statuses)
        for column, text in ((Run.name, self.name), (Run.owner, self.owner)):
            if text:
                yield _is(column.expression, [text])
        if self.tags:
            yield Run.tags.contains(list(self.tags))
        if self.since:
            yield Run.created_at >= self.since
        if self.before:
            yield Run.created_at < self.before
        if self.where:
            yield exists().where(Trial.run_id == Run.id, *map(_had, self.where))


def _any_case(text: str) -> str:
    """The database's locale may know no letters beyond ASCII, so each gets its cases spelt out."""
    cases = ({re.escape(c), re.escape(c.lower()), re.escape(c.upper())} for c in text)
    return "".join(f"(?:{'|'.join(sorted(c))})" for c in cases).replace("\0", "\ufffd")


def _is(value: ColumnElement[Any], texts: Collection[str]) -> ColumnElement[bool]:
    return value.regexp_match(f"^(?:{'|'.join(_any_case(text.strip()) for text in texts)})$")


def _readable(document: Any) -> ColumnElement[Any]:
    """PostgreSQL cannot look into JSON that holds a NUL."""
    return cast(func.replace(cast(document, Text), r"\u0000", r"\ufffd"), JSON)


def _spellings(value: str) -> set[str]:
    """A trial has `1kB` as 1000, and `1000ms` as 1s."""
    found = {value}
    for read in (
        SIZE.parse,
        share,
        float,
        lambda text: DURATION.format(DURATION.parse(text)),
        lambda text: RATE.format(RATE.parse(text)),
    ):
        with contextlib.suppress(ValueError):
            found.add(str(read(value)))
    return found


def _had(setting: str) -> ColumnElement[bool]:
    variable, equals, value = setting.partition("=")
    if not (variable.strip() and equals):
        raise BadInput(f"write a value of the sweep as size=64, not {quoted(setting)}")
    param = func.json_each(_readable(Trial.params)).table_valued("key", "value")
    # The value is a word, or a mapping whose type is that word.
    word = func.coalesce(
        func.json_extract_path_text(param.c.value, "type"),
        func.json_build_array(param.c.value).op("->>")(0),
    )
    found = select(true()).select_from(param).correlate(Trial)
    return found.where(_is(param.c.key, [variable]), _is(word, _spellings(value))).exists()


def runs(session: Session, wanted: Filter, limit: int, offset: int) -> list[ListedRun]:
    """Newest first."""
    page = select(Run).where(*wanted.conditions()).order_by(*NEWEST_FIRST).limit(limit)
    listed = [
        ListedRun.model_validate(run, from_attributes=True)
        for run in session.scalars(page.offset(offset))
    ]
    by_name: dict[str, list[ListedRun]] = defaultdict(list)
    for run in listed:
        by_name[run.name].append(run)
    alike = [group for group in by_name.values() if group[1:]]
    settings = _settings(session, [run.id for group in alike for run in group])
    for group in alike:
        for run, own in zip(group, differences([settings[run.id] for run in group]), strict=True):
            run.differs = own
    return listed


def _settings(session: Session, ids: Collection[UUID]) -> dict[UUID, dict[str, str]]:
    """The keys of each one's file, and a digest of each file that its programs get."""
    sources = session.execute(select(Run.id, Run.source).where(Run.id.in_(ids)))
    found = {run: dict(written_settings(source)) for run, source in sources}
    files = func.json_each_text(func.json_extract_path(_readable(Run.experiment), "files"))
    file = files.table_valued("key", "value", joins_implicitly=True)
    with_files = [run for run, settings in found.items() if "files" in settings]
    digests = select(Run.id, file.c.key, func.md5(file.c.value)).where(Run.id.in_(with_files))
    for run, name, digest in session.execute(digests):
        found[run][name] = f"#{digest[:6]}"
    return found


def annotate(
    session: Session,
    by: Caller,
    run_id: UUID,
    added: Collection[str],
    removed: Collection[str],
    note: str | None,
) -> None:
    run = session.get_one(Run, run_id, with_for_update=True)
    by.require_owner(run.owner, f"run {run_id}")
    if len(tags := sorted({*run.tags, *added} - {*removed})) > limits.TAGS:
        raise BadInput(f"a run can have {limits.TAGS} tags at most")
    run.tags, run.note = tags, run.note if note is None else note
    audit.note(
        session, by.user, "run.annotate", run_id, f"tags: {' '.join(tags)}; note: {run.note}"
    )
