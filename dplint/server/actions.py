"""Quick fixes. An edit is verified when it is chosen, against the text that there is then."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from dplint.reporting.findings import Finding
from dplint.server.choices import CHANGED, Choice, Offer, offers
from dplint.server.documents import Document, Part, decoded, uri_of
from dplint.server.reports import Shown
from dplint.server.session import Session
from dplint.source.edits import NoFixError

_SECONDS_TO_WAIT_FOR_FINDINGS = 5.0


class _Rewrite(NamedTuple):
    """`version` is None for a file that is not open."""

    uri: str
    version: int | None
    old: str
    new: str


class Actions(NamedTuple):
    session: Session
    resolves_later: bool
    takes_versions: bool

    async def offered(self, uri: str, selection: types.Range) -> list[types.CodeAction]:
        actions, seen = [], self.session.edits_seen
        for shown, offer, data in await self._offers(uri):
            if not _shares_a_line(shown.diagnostic.range, selection):
                continue
            action = types.CodeAction(
                offer.title, types.CodeActionKind.QuickFix, [shown.diagnostic], offer.is_preferred
            )
            with suppress(NoFixError):
                if self.resolves_later:
                    action.data = data
                else:
                    action.edit = await self._edit(shown.finding, offer.choice)
                actions.append(action)
        # An edit that came while one fix was verified has outdated those before it.
        return actions if self.resolves_later or seen == self.session.edits_seen else []

    async def resolved(self, action: types.CodeAction) -> types.CodeAction:
        """Raises `NoFixError` with the reason."""
        if action.edit:
            return action
        uri = str(action.data.get("uri")) if isinstance(action.data, dict) else ""
        for shown, offer, data in await self._offers(uri):
            if data == action.data:
                action.edit = await self._edit(shown.finding, offer.choice)
                return action
        raise NoFixError(CHANGED)

    async def _offers(self, uri: str) -> list[tuple[Shown, Offer, dict[str, str]]]:
        """Each with the data that tells it from all others, at any time."""
        if not (document := self.session.holder(uri)):
            return []
        current = await self.session.current(document, _SECONDS_TO_WAIT_FOR_FINDINGS)
        return [
            (shown, offer, {"uri": uri, "key": _key(shown.finding, offer, document.part(uri))})
            for shown in current
            if shown.uri == uri
            for offer in offers(shown.finding)
        ]

    async def _edit(self, finding: Finding, choice: Choice) -> types.WorkspaceEdit:
        files = await self.session.rewrite(finding, choice)
        # Neovim checks the version of the first document only.
        paths = sorted(files, key=lambda path: (path != finding.place.path, path))
        rewrites = [
            each
            for path in paths
            for each in _rewrites(path, self.session.documents.get(path), *files[path])
            if each.old != each.new
        ]
        edits = {each.uri: list(self.session.columns.edits(*each[2:])) for each in rewrites}
        if not self.takes_versions:
            return types.WorkspaceEdit(changes=edits)
        names = (types.OptionalVersionedTextDocumentIdentifier(*each[:2]) for each in rewrites)
        return types.WorkspaceEdit(
            document_changes=[types.TextDocumentEdit(name, edits[name.uri]) for name in names]
        )


def _rewrites(path: Path, document: Document | None, old: bytes, new: bytes) -> Iterator[_Rewrite]:
    if document is None:
        yield _Rewrite(uri_of(path), None, decoded(old), decoded(new))
        return
    if not (document.accepted and document.shows(document.accepted)):
        raise NoFixError(f"{path.name} has a syntax error, or has changed since it was checked")
    if document.texts_in(old) != [each.text for each in document.parts]:
        raise NoFixError(f"{path.name} holds a character that its encoding lacks")
    for part, text in zip(document.parts, document.texts_in(new), strict=True):
        yield _Rewrite(part.uri, part.version, part.text, text)


def _key(finding: Finding, offer: Offer, part: Part | None) -> str:
    return hashlib.sha256(
        ascii((finding, offer.choice, part and part.version)).encode()
    ).hexdigest()


def _shares_a_line(first: types.Range, second: types.Range) -> bool:
    return first.start.line <= second.end.line and second.start.line <= first.end.line
