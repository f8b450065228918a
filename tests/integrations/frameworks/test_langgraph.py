import pytest

from tests.integrations.frameworks.proof import SIGNER, Proof, run_example, without
from tests.support.servers import Server


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    return Proof(tmp_path_factory.mktemp("langgraph"), "langgraph_cases.py").prove()


def test_recording_warns_of_nothing(proof):
    assert "otel-replay" not in proof.warnings


@pytest.mark.parametrize(
    ("case", "more"), [("parallel", ["decorated"]), ("parallel_async", ["news"]), ("graph", [])]
)
def test_parallel_tools_and_the_ids_in_the_returned_state(proof, case, more):
    assert "lc_run--" in proof.reproduced(case)["messages"][-1]
    assert proof.tools(case) == [*more, "weather", "weather", "weather"]
    assert all(event.call_id.startswith("call_") for event in proof.calls(case, "tool"))


def test_a_tool_that_wears_both_decorators_is_one_event(proof):
    assert [event.name for event in proof.tape_of("parallel").events].count("decorated") == 1


def test_errors_and_retries(proof):
    handled, invalid, _ = proof.reproduced("handled_errors")
    assert handled.startswith("x ") and "Field required" in invalid
    assert proof.reproduced("raised_error").startswith("ConnectionError: down")
    assert "after 3 attempts" in proof.reproduced("retries")[0]
    assert proof.tools("retries") == ["broken"] * 3


@pytest.mark.parametrize(("case", "written"), [("streamed", 7), ("streamed_async", 10)])
def test_streams_hold_what_the_skipped_tools_wrote(proof, case, written):
    chunks = [chunk[-2:] for chunk in proof.reproduced(case)]
    assert sum(mode == "custom" for mode, _ in chunks) == written
    tokens = [chunk for mode, chunk in chunks if mode == "messages" and "Chunk" in chunk[0]]
    assert any(about["langgraph_node"] == "tools" for _, about in tokens)


def test_event_stream(proof):
    kinds = [kind for kind, *_ in proof.reproduced("events")]
    assert (kinds.count("on_tool_end"), kinds.count("on_chat_model_end")) == (4, 3)


def test_structured_output(proof):
    assert proof.reproduced("structured")["degrees"] == 21


def test_sub_agent_and_handoff(proof):
    assert "name='expert'" in proof.reproduced("handoff")["messages"][-1]
    assert proof.tools("handoff") == ["delegate", "transfer", "weather"]


def test_context_is_restored_and_its_secrets_stay_out(proof):
    cart, total, charges = proof.reproduced("context")
    assert (len(cart), total, charges) == (3, 3, 3)
    assert SIGNER not in proof.stored("context")


def test_second_turn_from_a_database_that_is_not_here(proof):
    said, fact, found, _ = proof.reproduced("second_turn")
    assert said[0] == "noted" and fact["said"] and found == 2
    said, checkpoints = proof.reproduced("second_turn_async")
    assert (len(said), checkpoints) == (5, 10)


def test_interrupts(proof):
    [asked], said = proof.reproduced("resumed")
    assert "Sure?" in asked and said[0].startswith("yes sure")
    [said] = proof.reproduced("interrupted_after_a_tool")
    assert said.startswith("one two") and said.endswith("three")
    assert proof.reproduced("approved") and proof.tools("approved") == ["weather"]


def test_a_node_that_only_a_warm_cache_skips(proof):
    assert proof.reproduced("cached") and not proof.calls("cached", "model")


def test_a_sub_agent_can_be_entered(proof):
    for report in proof.replay_cases("handoff", "streamed", enter=["delegate"]).values():
        assert report["status"] == "reproduced", report["text"]


def test_an_edit_diverges_at_its_step_and_line(proof):
    edits = [
        ("Be brief.", "Be kind."),
        ('resume="yes"', 'resume="no"'),
        ('put(("seen",), name', 'put(("heard",), name'),
    ]
    with proof.edited(*edits):
        reports = proof.replay_cases("parallel", "parallel_async", "resumed", "second_turn")
    for case, line in [("parallel", "Rome"), ("parallel_async", "return await agent.ainvoke")]:
        divergence = reports[case]["divergence"]
        assert divergence["step"] == proof.calls(case, "model")[0].step
        assert divergence["line"] == proof.line_of(line)
        assert "Be kind." in reports[case]["text"]
    assert "put_writes changed" in reports["resumed"]["text"]
    put = next(event for event in proof.calls("second_turn", "store") if event.name == "put")
    assert reports["second_turn"]["divergence"]["step"] == put.step


@pytest.mark.slow
def test_langsmith_uploads_are_neither_recorded_nor_replayed(tmp_path):
    proof = Proof(tmp_path, "langgraph_cases.py")
    cases = "parallel", "streamed_async"
    with Server() as langsmith:
        on = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": langsmith.url}
        on["LANGSMITH_API_KEY"] = "none"
        proof.prove(*cases, env=on, before="")
        assert any("/runs" in request.path for request in langsmith.requests)
        langsmith.requests.clear()
        assert proof.command("parallel", env=on).reproduced
        assert langsmith.requests == []
    assert "otel-replay" not in proof.warnings
    assert all(proof.reproduced(case) and not proof.calls(case, "http") for case in cases)


def test_a_version_that_cannot_be_hooked(app):
    breakage = "from langgraph.checkpoint.base import BaseCheckpointSaver as B; del B.put_writes"
    without(app, "langgraph", breakage)


@pytest.mark.slow
def test_example(app):
    run_example(app, "langgraph")


def test_the_order_of_a_nodes_edges_is_no_divergence(proof):
    assert len(proof.reproduced("fanned_out")) == 6


def test_going_back_to_a_checkpoint(proof):
    assert proof.reproduced("time_travel")[1] == ["think"]
    assert len(proof.reproduced("time_travel_async")) == 6
