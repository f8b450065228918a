from tests.corpus.family import Family

FAMILY = Family(
    "Agno",
    ["agno", "openai", "sqlalchemy[asyncio]"],
    "agno",
    "Parallel tools that write state, a toolkit, hooks, a team, history and memories in "
    "`SqliteDb`, the caches of tools and models",
    env={"AGNO_TELEMETRY": "false"},
    arguments={
        "run_shell_command": {"args": ["date"]},
        "delegate_task_to_member": {"member_id": "clerk", "task": "Look for it."},
        "get_member_information": None,
        **dict.fromkeys(("update_memory", "delete_memory", "clear_memory")),
    },
    not_tools=["delegate_task_to_member", "add_memory", "opening_hours"],
)
