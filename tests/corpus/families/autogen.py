from tests.corpus.family import Family

FAMILY = Family(
    "AutoGen",
    ["autogen-agentchat", "autogen-ext[openai,diskcache]"],
    "autogen_",
    "Parallel tools, a swarm, an agent as a tool, a code executor, memory, a model cache, "
    "an agent and a team that keep their history",
    arguments={"CodeExecutor": {"code": "print(6 * 7)"}},
    not_tools=["transfer_to_refunds", "writer"],
)
