"""The server as an editor meets it: a process, spoken to by pygls's client."""

import asyncio
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

TEXT = """`😀` -> L -> {A, Y}; A->Y\r
data "absent.csv"\r
estimate E[Y(A=1)] using ipw\r
"""


async def converse(uri):
    client, published = LanguageClient("test", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params.diagnostics))
    await client.start_io(sys.executable, "-m", "causal_logic", "lsp", "--stdio")
    try:
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())
        await edit(client, uri, published)
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


async def edit(client, uri, published):
    def at(line, character):
        return {"text_document": types.TextDocumentIdentifier(uri), "position": types.Position(line, character)}

    item = types.TextDocumentItem(uri, "cg", 1, "`😀` -> -> Y\nlatnt U")
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    first, second = await published.get()
    assert first.range == types.Range(types.Position(0, 8), types.Position(0, 10))  # in UTF-16
    assert "did you mean latent?" in second.message

    change = types.TextDocumentContentChangeWholeDocument(TEXT)
    client.text_document_did_change(
        types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, uri), [change])
    )
    assert not await published.get()

    hover = await client.text_document_hover_async(types.HoverParams(**at(2, 3)))
    assert hover.contents.value.split()[0].startswith("identified")
    offered = await client.text_document_completion_async(types.CompletionParams(**at(2, 25)))
    assert {"ipw", "aipw"} <= {item.label for item in offered}
    defined = await client.text_document_definition_async(types.DefinitionParams(**at(2, 11)))
    assert defined.range.start == types.Position(0, 17)
    renaming = await client.text_document_rename_async(types.RenameParams(**at(0, 8), new_name="old age"))
    assert [(edit.range.start.character, edit.new_text) for edit in renaming.changes[uri]] == [(8, "`old age`")]
    with pytest.raises(JsonRpcException, match="taken"):
        await client.text_document_rename_async(types.RenameParams(**at(0, 8), new_name="Y"))
    (layout,) = await client.text_document_formatting_async(
        types.DocumentFormattingParams(types.TextDocumentIdentifier(uri), types.FormattingOptions(4, True))
    )
    assert layout.new_text == TEXT.replace("A->Y", "A -> Y")


def test_an_editing_session(tmp_path):
    asyncio.run(asyncio.wait_for(converse((tmp_path / "a b.cg").as_uri()), timeout=120))
