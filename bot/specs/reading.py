"""A file's documents, by the fast reader where it can and the full parser otherwise."""

from bot.specs.document import Document
from bot.specs.encoding import decode
from bot.specs.quick import read_quickly


def read_documents(content: bytes) -> list[Document]:
    """Raises Unreadable."""
    text, _ = decode(content)
    documents = read_quickly(text)
    if documents is not None:
        return documents
    from bot.specs.syntax import parse_nodes, to_document  # Most runs never need the full parser.

    return [to_document(node) for node in parse_nodes(text)]
