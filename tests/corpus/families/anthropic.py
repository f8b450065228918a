from tests.corpus.family import Family

FAMILY = Family(
    "Anthropic's tool runner",
    ["anthropic"],
    "anthropic",
    "Parallel tools, a tool that fails, streaming, the async runner, the memory tool, "
    "a memory that the application reads too",
    arguments={"memory": {"command": "create", "path": "/memories/notes", "file_text": "Late."}},
)
