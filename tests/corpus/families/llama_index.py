from tests.corpus.family import Family

FAMILY = Family(
    "LlamaIndex",
    ["llama-index-core", "llama-index-llms-openai", "llama-index-embeddings-openai"],
    ("llama_index", "workflows"),
    "Parallel tools that write state and stream events, a tool that waits for a person, a handoff, "
    "a query engine, memory in SQLite, a context that is kept between runs",
    env={"OPENAI_API_BASE": "{server}/v1"},
    arguments={"handoff": {"to_agent": "refunds", "reason": "Money is involved."}},
)
