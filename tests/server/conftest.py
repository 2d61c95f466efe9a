"""An editor made of pygls' client, which talks to a real `dplint server`."""

import asyncio
import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

SECONDS_TO_WAIT = 60
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
MODERN = {
    "textDocument": {"codeAction": {"resolveSupport": {"properties": ["edit"]}}},
    "workspace": {
        "workspaceEdit": {"documentChanges": True},
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "notebookDocument": {"synchronization": {}},
}


class Client(LanguageClient):
    errors = ()

    def report_server_error(self, error, source):
        self.errors += (error,)


class Editor:
    """`root` is the project of the present test, and names are relative to it."""

    def __init__(self, folder, capabilities, encoding, process=None):
        self.root = self.folder = folder
        self.texts, self.versions, self.published = {}, {}, {}
        self.messages, self.registrations, self.notebooks = [], [], []
        self.encoding = encoding
        self.loop = asyncio.new_event_loop()
        self.client = client = Client("test", "1")
        client.feature("textDocument/publishDiagnostics")(
            lambda params: self.published.update({params.uri: params})
        )
        client.feature("window/showMessage")(lambda params: self.messages.append(params.message))
        client.feature("client/registerCapability")(
            lambda params: self.registrations.extend(params.registrations)
        )
        entries = folder / "plugin" / "troubles-1.0.dist-info" / "entry_points.txt"
        shutil.copytree(Path(__file__).parent / "plugin", folder / "plugin")
        entries.parent.mkdir()
        entries.write_text("[dplint.rules]\ntroubles = troubles:RULE\n")
        path = os.pathsep.join(filter(None, [str(folder / "plugin"), os.environ.get("PYTHONPATH")]))
        # The installed command, since `-m` would put the folder below on the server's own path.
        program = Path(sys.executable).with_name("dplint")
        (folder / "queue.py").write_text("raise SystemExit('a file of the user was run')")
        environment = {**os.environ, "PYTHONPATH": path, "TROUBLES": str(folder)}
        self.run(client.start_io(str(program), "server", env=environment, cwd=folder))
        self.process = client._server
        if encoding != "utf-16":
            capabilities = {**capabilities, "general": {"positionEncodings": [encoding, "utf-16"]}}
        start = {"capabilities": capabilities, "rootUri": folder.as_uri(), "processId": process}
        self.capabilities = self.request("initialize", start).capabilities
        self.notify("initialized", {})

    def run(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, SECONDS_TO_WAIT))

    def request(self, method, params):
        async def ask():
            return await self.client.protocol.send_request_async(method, self.typed(method, params))

        return self.run(ask())

    def notify(self, method, params):
        self.notify_at_once((method, params))

    def notify_at_once(self, *messages):
        async def tell():
            for method, params in messages:
                self.client.protocol.notify(method, self.typed(method, params))

        self.run(tell())

    def typed(self, method, params):
        kind = types.METHOD_TO_TYPES[method][2]
        return (
            self.client.protocol._converter.structure(params, kind)
            if type(params) is dict
            else params
        )

    def until(self, condition):
        deadline = time.monotonic() + SECONDS_TO_WAIT
        while not condition():
            assert time.monotonic() < deadline, (self.published, self.messages)
            self.run(asyncio.sleep(0.01))

    def uri(self, name):
        return name if ":" in name else (self.root / name).as_uri()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def item(self, name, text, language="python"):
        uri = self.uri(name)
        self.published.pop(uri, None)
        self.texts[uri], self.versions[uri] = text, 1
        return {"uri": uri, "languageId": language, "version": 1, "text": text}

    def open(self, name, text, language="python"):
        self.notify("textDocument/didOpen", {"textDocument": self.item(name, text, language)})

    def close(self, name):
        del self.texts[self.uri(name)]
        self.notify("textDocument/didClose", {"textDocument": {"uri": self.uri(name)}})

    def change(self, name, old, new):
        """The identifier and the incremental change that put `new` for the last `old`."""
        uri, text = self.uri(name), self.texts[self.uri(name)]
        start = text.rindex(old)
        self.texts[uri] = text[:start] + new + text[start + len(old) :]
        self.versions[uri] += 1
        span = {"start": self.end_of(text[:start]), "end": self.end_of(text[:start] + old)}
        return {"uri": uri, "version": self.versions[uri]}, [{"range": span, "text": new}]

    def replace(self, name, old, new):
        document, changes = self.change(name, old, new)
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def end_of(self, text):
        *above, last = re.split(r"\r\n|\r|\n", text)
        codec, size = CODECS[self.encoding]
        return {"line": len(above), "character": len(last.encode(codec)) // size}

    def offset(self, text, position):
        start = [0, *(each.end() for each in re.finditer(r"\r\n|\r|\n", text))][position.line]
        codec, size = CODECS[self.encoding]
        return start + len(text[start:].encode(codec)[: position.character * size].decode(codec))

    def text_of(self, uri):
        return self.texts[uri] if uri in self.texts else Path(to_fs_path(uri)).read_bytes().decode()

    def marked(self, name, span):
        text = self.text_of(self.uri(name))
        return text[self.offset(text, span.start) : self.offset(text, span.end)]

    def diagnostics(self, name):
        """Those for the latest version."""
        uri = self.uri(name)
        self.until(lambda: getattr(self.published.get(uri), "version", 0) == self.versions[uri])
        return list(self.published[uri].diagnostics)

    def codes(self, name):
        return [each.code for each in self.diagnostics(name)]

    def actions(self, name, **context):
        everything = {"start": self.end_of(""), "end": self.end_of(self.texts[self.uri(name)])}
        params = {"textDocument": {"uri": self.uri(name)}, "range": everything}
        context = {"diagnostics": [], **context}
        return list(self.request("textDocument/codeAction", {**params, "context": context}))

    def resolved(self, action):
        assert self.capabilities.code_action_provider.resolve_provider
        return action.edit or self.request("codeAction/resolve", action).edit

    def outcome(self, action):
        """The text of each document that the action changes."""
        edit, texts = self.resolved(action), {}
        assert edit, self.messages
        for each in edit.document_changes or ():
            uri = each.text_document.uri
            assert each.text_document.version == (self.versions[uri] if uri in self.texts else None)
        listed = edit.changes or {e.text_document.uri: e.edits for e in edit.document_changes}
        for uri, edits in listed.items():
            old = text = self.text_of(uri)
            for each in reversed(edits):
                start, end = (self.offset(old, at) for at in (each.range.start, each.range.end))
                text = text[:start] + each.new_text + text[end:]
            texts[uri] = text
        return texts

    def hover(self, name, position):
        where = {"line": position.line, "character": position.character}
        params = {"textDocument": {"uri": self.uri(name)}, "position": where}
        return self.request("textDocument/hover", params)

    def hanging(self):
        """The workers that have begun to hang and are still there."""
        ids = [int(path.stem) for path in self.folder.glob("*.pid")]
        return [each for each in ids if is_running(each)]

    def ended(self):
        self.until(lambda: self.process.returncode is not None)
        return self.process.returncode

    def stop(self):
        if self.process.returncode is None:
            self.request("shutdown", None)
            self.notify("exit", None)
            assert self.ended() == 0
        log = self.run(self.process.stderr.read()).decode()
        self.run(self.client.stop())
        self.loop.close()
        assert "Traceback" not in log
        assert self.client.errors == ()


def is_running(process):
    try:
        os.kill(process, 0)
        status = Path(f"/proc/{process}/status")  # In a container, orphans may never be reaped.
        return not (status.exists() and "zombie" in status.read_text())
    except OSError:
        return False


@pytest.fixture(scope="session")
def start_editor(tmp_path_factory):
    editors = []

    def start(capabilities=MODERN, encoding="utf-16", process=None):
        folder = tmp_path_factory.mktemp("editor").resolve()
        (folder / "dplint.toml").touch()
        editors.append(Editor(folder, capabilities, encoding, process))
        return editors[-1]

    yield start
    for each in editors:
        each.stop()


def in_new_project(editor, tmp_path):
    editor.root = tmp_path.resolve() / "a project"
    editor.write("dplint.toml", "")
    yield editor
    for uri in editor.notebooks:
        closed = {"notebookDocument": {"uri": uri}, "cellTextDocuments": []}
        editor.notify("notebookDocument/didClose", closed)
    for uri in list(editor.texts):
        editor.close(uri)
    messages, editor.messages, editor.notebooks = editor.messages, [], []
    assert messages == []


@pytest.fixture(scope="session")
def modern_server(start_editor):
    return start_editor()


@pytest.fixture(scope="session")
def plain_server(start_editor):
    return start_editor({"textDocument": {"hover": {"contentFormat": ["plaintext"]}}}, "utf-8")


@pytest.fixture
def editor(modern_server, tmp_path):
    """Like VS Code. The tests share its server, and each has a project of its own."""
    yield from in_new_project(modern_server, tmp_path)


@pytest.fixture
def plain_editor(plain_server, tmp_path):
    """Counts in UTF-8, and has none of the optional capabilities."""
    yield from in_new_project(plain_server, tmp_path)
