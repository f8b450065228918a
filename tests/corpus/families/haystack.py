from tests.corpus.family import Family

FAMILY = Family(
    "Haystack",
    ["haystack-ai"],
    "haystack",
    "Parallel tools, a component and an agent as tools, state, the async agent, a pipeline over "
    "a document store that it also writes to",
    env={"HAYSTACK_TELEMETRY_ENABLED": "false"},
    not_tools=["writer"],
)
