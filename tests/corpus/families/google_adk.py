from tests.corpus.family import Family

FAMILY = Family(
    "Google ADK",
    ["google-adk", "sqlalchemy[asyncio]", "aiosqlite"],
    "google.adk",
    "Parallel tools that write state, a streaming tool, artifacts, parallel agents, a transfer, "
    "an agent as a tool, sessions in memory and in a database, memory",
    env={"GOOGLE_GEMINI_BASE_URL": "{server}", "GOOGLE_API_KEY": "none"},
    arguments={"transfer_to_agent": {"agent_name": "refunds"}},
    not_tools=["writer", "transfer_to_agent"],
)
