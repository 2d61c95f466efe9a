"""The messages of the Language Server Protocol, over standard input and output."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from dplint import __version__
from dplint.process.interruption import stop_signals
from dplint.server.actions import Actions
from dplint.server.channel import private_stdio
from dplint.server.disk import FOLLOWED_SUFFIXES
from dplint.server.documents import Document, Part, checked_as, path_of
from dplint.server.reports import hover_text
from dplint.server.session import Session
from dplint.server.texts import Columns
from dplint.settings.registry import installed_rules
from dplint.source.edits import NoFixError

_SECONDS_BETWEEN_LOOKS_AT_THE_CLIENT = 1.0
# Commands hardly look for garbage, but each check that is cancelled leaves a text in a cycle.
_ALLOCATIONS_PER_COLLECTION = 700


class _Handlers:
    """Set up by the `initialize` request, which comes first."""

    def __init__(self, server: LanguageServer, params: types.InitializeParams) -> None:
        self._server = server
        columns = Columns(server.workspace.position_encoding or "utf-16")
        self._session = Session(columns, server.text_document_publish_diagnostics, self._complain)
        self._actions = Actions(
            self._session,
            "edit" in self._capability("text_document.code_action.resolve_support.properties", ()),
            self._capability("workspace.workspace_edit.document_changes", False),
        )
        self._folder = path_of(params.root_uri or "") or Path.cwd().resolve()
        self._is_shut_down = False
        self._following = asyncio.ensure_future(self._follow_client(params.process_id))

    def register(self) -> None:
        quick_fixes = types.CodeActionOptions(
            [types.CodeActionKind.QuickFix], resolve_provider=True
        )
        handlers: dict[str, Callable[[Any], Any]] = {
            types.INITIALIZED: self._initialized,
            types.SHUTDOWN: self._shutdown,
            types.EXIT: lambda params: self._exit(int(not self._is_shut_down)),
            types.TEXT_DOCUMENT_DID_OPEN: self._open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._change,
            types.TEXT_DOCUMENT_DID_CLOSE: lambda p: self._session.close(p.text_document.uri),
            types.TEXT_DOCUMENT_DID_SAVE: lambda params: self._on_disk([params.text_document]),
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: lambda params: self._on_disk(params.changes),
            types.NOTEBOOK_DOCUMENT_DID_OPEN: self._open_notebook,
            types.NOTEBOOK_DOCUMENT_DID_CHANGE: self._change_notebook,
            types.NOTEBOOK_DOCUMENT_DID_CLOSE: lambda p: self._session.close(
                p.notebook_document.uri
            ),
            types.NOTEBOOK_DOCUMENT_DID_SAVE: lambda params: None,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: lambda params: None,
            types.TEXT_DOCUMENT_HOVER: self._hover,
            types.TEXT_DOCUMENT_CODE_ACTION: self._code_actions,
            types.CODE_ACTION_RESOLVE: self._resolve,
        }
        features = self._server.protocol.fm
        features.features.update(handlers)
        features.feature_options[types.TEXT_DOCUMENT_CODE_ACTION] = quick_fixes
        # pygls would keep the texts too, and it takes a form feed for a line end.
        for method in handlers:
            if method.startswith(("textDocument/", "notebookDocument/")):
                features.builtin_features.pop(method, None)

    def _capability(self, name: str, default: Any) -> Any:
        found: Any = self._server.client_capabilities
        for part in name.split("."):
            found = getattr(found, part, None)
        return found or default

    def _complain(self, text: str) -> None:
        message = types.ShowMessageParams(types.MessageType.Warning, f"dplint: {text}")
        self._server.window_show_message(message)

    def _initialized(self, params: types.InitializedParams) -> None:
        if self._capability("workspace.did_change_watched_files.dynamic_registration", False):
            method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
            watchers = [types.FileSystemWatcher(f"**/*{each}") for each in FOLLOWED_SUFFIXES]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            wanted = types.RegistrationParams([types.Registration("dplint", method, options)])
            self._server.client_register_capability(wanted)

    def _shutdown(self, params: None) -> None:
        self._is_shut_down = True
        self._session.end()

    def _exit(self, code: int) -> NoReturn:
        self._session.end()
        os._exit(code)  # An ordinary exit would wait for the thread that reads standard input.

    async def _follow_client(self, process: int | None) -> None:
        """A client that is killed leaves the pipe open if another process has inherited it."""
        # From a container, the client's process cannot be seen.
        if process and process > 0 and sys.platform != "win32" and _is_running(process):
            while _is_running(process):
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS_AT_THE_CLIENT)
            self._exit(1)

    def _open(self, params: types.DidOpenTextDocumentParams) -> None:
        part = Part.of(params.text_document)
        if path := checked_as(part.uri, self._folder, ".py" if part.is_python else ""):
            self._session.open(Document(part.uri, path, [part], has_cells=False))

    def _change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._session.to_edit(params.text_document.uri):
            self._edit(document, params.text_document, params.content_changes)
            self._session.note_edit(document)

    def _edit(
        self,
        document: Document,
        edited: types.VersionedTextDocumentIdentifier,
        changes: Sequence[types.TextDocumentContentChangeEvent],
    ) -> None:
        if part := document.part(edited.uri):
            text = reduce(self._session.columns.edited, changes, part.text)
            document.edit(part._replace(text=text, version=edited.version))

    def _on_disk(self, files: Sequence[Any]) -> None:
        self._session.note_changes_on_disk([path for f in files if (path := path_of(f.uri))])

    def _open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        if path := checked_as(notebook.uri, self._folder, ".ipynb"):
            document = Document(notebook.uri, path, [], has_cells=True)
            uris = (each.document for each in notebook.cells)
            document.put_cells(slice(0), uris, map(Part.of, params.cell_text_documents), ())
            self._session.open(document)

    def _change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        document, cells = self._session.to_edit(params.notebook_document.uri), params.change.cells
        if not document or not cells or not (cells.structure or cells.text_content):
            return
        if structure := cells.structure:
            array = structure.array
            document.put_cells(
                slice(array.start, array.start + array.delete_count),
                (each.document for each in array.cells or ()),
                map(Part.of, structure.did_open or ()),
                {each.uri for each in structure.did_close or ()},
            )
        for each in cells.text_content or ():
            self._edit(document, each.document, each.changes)
        self._session.note_edit(document)

    def _hover(self, params: types.HoverParams) -> types.Hover | None:
        uri, position = params.text_document.uri, params.position
        document = self._session.holder(uri)
        here = [
            each
            for each in (self._session.shown(document) if document else ())
            if each.uri == uri
            and each.diagnostic.range.start <= position <= each.diagnostic.range.end
        ]
        if not here:
            return None
        markdown = types.MarkupKind.Markdown
        is_markdown = markdown in self._capability("text_document.hover.content_format", [markdown])
        text = hover_text([each.finding for each in here], is_markdown=is_markdown)
        kind = markdown if is_markdown else types.MarkupKind.PlainText
        return types.Hover(types.MarkupContent(kind, text), here[0].diagnostic.range)

    async def _code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and not {"", "quickfix"} & {*params.context.only}:
            return []
        return await self._actions.offered(params.text_document.uri, params.range)

    async def _resolve(self, action: types.CodeAction) -> types.CodeAction:
        try:
            return await self._actions.resolved(action)
        except NoFixError as error:
            self._complain(f"not fixed, because {error}")
            return action


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (OSError, OverflowError):
        return False
    return True


def serve() -> NoReturn:
    streams = private_stdio()
    installed_rules()  # If they cannot be loaded, that is said once and at the start.
    for number in stop_signals():  # There is nothing to save, and the workers end by themselves.
        signal.signal(number, signal.SIG_DFL)
    selector = types.NotebookDocumentFilterWithNotebook("jupyter-notebook")
    notebooks = types.NotebookDocumentSyncOptions([selector])
    server = LanguageServer("dplint", __version__, notebook_document_sync=notebooks)

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        _Handlers(server, params).register()

    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    server.start_io(*streams)
    os._exit(0)
