"""Keeps the findings of the open documents current, as they and the disk change."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Collection, Hashable
from pathlib import Path
from typing import Any

from lsprotocol import types

from dplint.errors import SetupError
from dplint.reporting.findings import Finding, fault
from dplint.server.choices import CHANGED, Choice
from dplint.server.disk import Disk
from dplint.server.documents import SETTINGS_NAMES, Document, Snapshot
from dplint.server.pool import Job, LostError, Patience, Pool
from dplint.server.reports import Presenter, Report, Shown
from dplint.server.texts import Columns
from dplint.source.edits import NoFixError
from dplint.source.roots import project_root

# While one file is typed in, the other open files wait for a pause of this length.
_SECONDS_OF_A_PAUSE = 0.3
# Findings can start from other files. In a project where those have once taken longer than this,
# a file's own findings are shown first, and the others are looked for in a pause.
_SECONDS_FOR_OTHER_FILES = 0.15
_SECONDS_BETWEEN_LOOKS = 1.0
_SHARE_OF_TIME_FOR_LOOKS = 0.02
_ALL_FILES, _FIXES = "all files", "fixes"


class _Open:
    """A document, and the state of its checking."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.report = self.last_whole = Report()
        self.published: dict[str, types.PublishDiagnosticsParams] = {}
        self.root: Path | None = None
        self.baseline: Path | None = None
        self.problem = ""
        self.is_due = False
        self.is_behind = True
        """Whether the client has had no answer to its latest text."""
        self.task: asyncio.Task[None] | None = None


class Session:
    def __init__(
        self,
        columns: Columns,
        publish: Callable[[types.PublishDiagnosticsParams], None],
        complain: Callable[[str], None],
    ) -> None:
        self.columns = columns
        self.documents: dict[Path, Document] = {}
        self._publish, self._complain = publish, complain
        self._open: dict[Path, _Open] = {}
        self._shadowed: dict[str, Document] = {}
        """Of a file that is open under two names, through a link, the latest text counts."""
        self._unlisted: set[Path] = set()
        self._lost: dict[Path, str] = {}
        """The files on which a worker was lost, with the cause. They wait until they change."""
        self._latest: Path | None = None
        """The document that was last opened or edited, which goes before all others."""
        self._slow_roots: set[Path | None] = set()
        self.edits_seen = 0
        self._pool = Pool(lambda: {path: each.data for path, each in self._snapshots().items()})
        self._following = asyncio.ensure_future(self._follow_disk())

    def end(self) -> None:
        for task in (self._following, *(each.task for each in self._open.values())):
            if task:
                task.cancel()
        self._pool.close()

    def holder(self, uri: str) -> Document | None:
        """The document with this URI, or with such a cell."""
        return next((d for d in self.documents.values() if d.uri == uri or d.part(uri)), None)

    def to_edit(self, uri: str) -> Document | None:
        if shadowed := self._shadowed.get(uri):
            self.open(shadowed)
        return self.holder(uri)

    def open(self, document: Document) -> None:
        if earlier := self.documents.get(document.path):
            self._drop(earlier)
            self._shadowed[earlier.uri] = earlier
        self._shadowed.pop(document.uri, None)
        self.documents[document.path] = document
        self._open[document.path], self._latest = _Open(document), document.path
        self._start_all()

    def note_edit(self, document: Document) -> None:
        self.edits_seen += 1
        self._lost.pop(document.path, None)
        opened, self._latest = self._open[document.path], document.path
        opened.is_behind = True
        self._start_all()

    def close(self, uri: str) -> None:
        self._shadowed.pop(uri, None)
        if (document := self.holder(uri)) and document.uri == uri:
            self._drop(document)
            if twins := [each for each in self._shadowed.values() if each.path == document.path]:
                self.open(twins[-1])

    def _drop(self, document: Document) -> None:
        del self.documents[document.path]
        closed = self._open.pop(document.path)
        if closed.task:
            closed.task.cancel()
        for uri in closed.published:
            self._publish(types.PublishDiagnosticsParams(uri, []))
        self._lost.pop(document.path, None)
        self._start_all()

    def note_changes_on_disk(self, paths: Collection[Path]) -> None:
        if unseen := [each for each in paths if each not in self._open or self._is_setting(each)]:
            self._pool.note_changes_on_disk(unseen)
            for path in unseen:
                self._lost.pop(path, None)
            # A job that writes a log every second must not keep a check from ending.
            for each in self._open.values():
                each.is_due = True
                if not each.task or each.task.done():
                    each.task = asyncio.ensure_future(self._keep_up(each))

    def shown(self, document: Document) -> list[Shown]:
        opened = self._open[document.path]
        presenter = Presenter(document, self.documents, self.columns)
        if opened.report is opened.last_whole:
            return presenter.shown(opened.report)
        return presenter.completed(opened.report, opened.last_whole)

    async def current(self, document: Document, seconds: float) -> list[Shown]:
        """The findings once the latest edit is checked. None of them, if it is half typed."""
        opened, deadline = self._open[document.path], time.monotonic() + seconds
        while opened.is_behind and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        is_open = self._open.get(document.path) is opened
        is_current = is_open and document.shows(opened.report.snapshots.get(document.path))
        return (
            Presenter(document, self.documents, self.columns).shown(opened.report)
            if is_current
            else []
        )

    async def rewrite(self, finding: Finding, choice: Choice) -> dict[Path, tuple[bytes, bytes]]:
        """Each file before and after a verified fix. Raises `NoFixError` with the reason."""
        path, seen = finding.place.path, self.edits_seen
        arguments = finding, choice, set(self._lost)
        # It needs the findings that start from other files, so it goes where those are kept.
        job = Job(_FIXES, Patience.BACKGROUND, path, "rewrite", arguments)
        try:
            files = await self._pool.ask(job)
        except (LostError, SetupError) as error:
            raise NoFixError(str(error)) from error
        if seen != self.edits_seen:
            raise NoFixError(CHANGED)
        return dict(files)

    def _snapshots(self) -> dict[Path, Snapshot]:
        return {path: each.accepted for path, each in self.documents.items() if each.accepted}

    def _is_setting(self, path: Path) -> bool:
        return any(each.baseline == path for each in self._open.values())

    def _start_all(self, *, but: _Open | None = None) -> None:
        """Every check that is under way reads something that may have changed."""
        for each in self._open.values():
            if each is not but:
                if each.task:
                    each.task.cancel()
                each.is_due = True
                each.task = asyncio.ensure_future(self._keep_up(each))

    async def _keep_up(self, opened: _Open) -> None:
        while opened.is_due:
            opened.is_due = False
            await self._refresh(opened)

    async def _refresh(self, opened: _Open) -> None:
        path, problem = opened.document.path, ""
        is_first = opened.is_behind and path == self._latest
        try:
            if path not in self._lost:
                await self._accept(opened)
                if not is_first:
                    await asyncio.sleep(_SECONDS_OF_A_PAUSE)
                await self._check(opened, Patience.URGENT if is_first else Patience.BACKGROUND)
        except LostError as error:
            self._lost[path] = str(error)
        except SetupError as error:  # The last findings stay until the settings are mended.
            opened.root, problem = opened.root or project_root(path.parent), str(error)
            if all(each.problem != problem for each in self._open.values()):
                self._complain(problem)
        if cause := self._lost.get(path):
            shown = opened.document.snapshot(opened.document.parts)
            lost = fault(path, f"{cause} on this file")
            opened.report = opened.last_whole = Report([lost], {path: shown})
        opened.problem, opened.is_behind = problem, False
        self._show(opened)

    async def _accept(self, opened: _Open) -> None:
        document, path = opened.document, opened.document.path
        for parts in document.versions_to_accept():
            data = document.snapshot(parts).data
            broken = await self._ask(path, Patience.URGENT, path, "broken_parts", data)
            if document.accept(parts, broken):
                self._start_all(but=opened)

    async def _check(self, opened: _Open, patience: Patience) -> None:
        path = opened.document.path
        if opened.root is None or patience is Patience.BACKGROUND:
            opened.root, opened.baseline = await self._ask(path, patience, path, "surroundings")
        snapshots = self._snapshots()
        findings, is_whole = await self._findings(path, patience, is_alone=True)
        part = Report(findings, snapshots)
        if not is_whole and opened.root in self._slow_roots:
            self._show_part(opened, part)
            if patience is Patience.URGENT:
                await asyncio.sleep(_SECONDS_OF_A_PAUSE)
            self._pool.keep_a_worker_for_urgent_jobs()
            findings = await self._whole_findings(path)
        elif not is_whole:
            loop = asyncio.get_running_loop()
            timer = loop.call_later(_SECONDS_FOR_OTHER_FILES, self._show_part, opened, part)
            try:
                findings = await self._whole_findings(path)
            finally:
                timer.cancel()
        opened.report = opened.last_whole = Report(findings, snapshots)

    async def _whole_findings(self, path: Path) -> list[Finding]:
        while True:
            try:
                found, _ = await self._findings(path, Patience.BACKGROUND, is_alone=False)
                return found
            except LostError as error:
                if error.path == path:
                    raise
                self._lost[error.path] = str(error)

    async def _findings(
        self, path: Path, patience: Patience, *, is_alone: bool
    ) -> tuple[list[Finding], bool]:
        arguments = "check", set(self._lost), is_alone
        checked = await self._ask(path if is_alone else _ALL_FILES, patience, path, *arguments)
        self._unlisted |= checked.unlisted
        return checked.findings, checked.is_whole

    async def _ask(
        self, subject: Hashable, patience: Patience, path: Path, method: str, *arguments: Any
    ) -> Any:
        return await self._pool.ask(Job(subject, patience, path, method, (path, *arguments)))

    def _show_part(self, opened: _Open, report: Report) -> None:
        self._slow_roots.add(opened.root)
        opened.report, opened.is_behind = report, False
        self._show(opened)

    def _show(self, opened: _Open) -> None:
        """Each version of a text gets an answer, and after that only news."""
        shown, before = self.shown(opened.document), opened.published
        opened.published = {
            uri: types.PublishDiagnosticsParams(
                uri, [each.diagnostic for each in shown if each.uri == uri], version
            )
            for uri, version, *_ in opened.document.parts
        }
        for uri in before.keys() - opened.published.keys():
            self._publish(types.PublishDiagnosticsParams(uri, []))
        for uri, message in opened.published.items():
            if message != before.get(uri):
                self._publish(message)

    async def _follow_disk(self) -> None:
        disk, spent = Disk(), 0.0

        def look(roots: set[Path], files: set[Path]) -> tuple[set[Path], float]:
            began = time.monotonic()
            return disk.changes(roots, files), time.monotonic() - began

        roots: set[Path] = set()
        while True:
            await asyncio.sleep(max(_SECONDS_BETWEEN_LOOKS, spent / _SHARE_OF_TIME_FOR_LOOKS))
            # The workers remember a project after its last file is closed.
            roots |= {each.root for each in self._open.values() if each.root}
            folders = {folder for path in self._open for folder in path.parents}
            files = {folder / name for folder in folders for name in SETTINGS_NAMES}
            files |= {each.baseline for each in self._open.values() if each.baseline}
            changed, spent = await asyncio.to_thread(look, set(roots), files | self._unlisted)
            self.note_changes_on_disk(changed)
