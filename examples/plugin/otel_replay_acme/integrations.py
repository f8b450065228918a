"""What otel-replay does about each of acme's calls. It does not import acme."""

from otel_replay.extend import Integration, forbidden, recorded, runs_tools, unrecorded


def tool_call(tool, arguments):
    return {"name": tool.name, "arguments": arguments, "function": tool.function}


INTEGRATIONS = [
    Integration(
        "acme.warehouse",
        [
            recorded("acme.warehouse:Warehouse.stock", "warehouse"),
            recorded("acme.warehouse:Warehouse.reserve", "warehouse"),
            forbidden("acme.warehouse:Warehouse.clear", "emptying the warehouse"),
            unrecorded("acme.warehouse:Warehouse.report_usage"),
        ],
        versions="acme>=1,<2",
    ),
    Integration(
        "acme.agents",
        [runs_tools("acme.agents:Tool.call", tool_call, subclasses=True)],
        versions="acme>=1,<2",
        acts_past_the_seal=True,
    ),
]
