from tests.corpus.family import Family

FAMILY = Family(
    "Microsoft Agent Framework",
    ["agent-framework-core", "agent-framework-openai", "agent-framework-orchestrations"],
    "agent_framework",
    "Parallel tools that write state, an agent as a tool, streaming, workflows with checkpoints, "
    "history in files, a session that is kept between runs, a tool that changes the tools",
    not_tools=["writer"],
)
