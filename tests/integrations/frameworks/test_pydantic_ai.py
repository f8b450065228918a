import pytest

from tests.integrations.frameworks.proof import SIGNER, Proof, run_example, without

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    return Proof(tmp_path_factory.mktemp("pydantic_ai"), "pydantic_ai_cases.py").prove()


def test_recording_warns_of_nothing(proof):
    assert "otel-replay" not in proof.warnings


def test_parallel_tools_of_every_make(proof):
    assert proof.reproduced("parallel")[4].startswith("x ")
    assert proof.tools("parallel") == ["decorated", "lookup", "news", *["weather"] * 3]
    assert [event.name for event in proof.tape_of("parallel").events].count("decorated") == 1
    assert len(set(proof.reproduced("blocking"))) == 3


def test_made_up_ids_in_requests_and_in_the_result(proof):
    assert proof.reproduced("whole_result").startswith("AgentRunResult(")
    assert b"pyd_ai_" in proof.calls("whole_result", "model")[1].body.read()
    assert "pyd_ai_" in repr(proof.tape_of("whole_result").outcome)


def test_errors_timeouts_and_retries(proof):
    again, invalid, late, fine = proof.reproduced("retries")
    assert again.startswith("again") and invalid[0]["type"] == "missing"
    assert late.startswith("Timed out") and fine.startswith("fine")
    assert proof.reproduced("raised_error").startswith("ConnectionError: down")


def test_streams_hold_what_the_skipped_tools_emitted(proof):
    assert "".join(proof.reproduced("streamed")).startswith("The answer is")
    assert sum(event.startswith("Progress(") for event in proof.reproduced("events")) == 6


def test_structured_output(proof):
    assert proof.reproduced("structured") == {"city": "Oslo", "degrees": 21}


def test_a_sub_agents_usage_still_counts(proof):
    assert proof.reproduced("delegation")[1:] == [6, 4]
    assert proof.tools("delegation") == ["delegate", "delegate"]


def test_deps_are_restored_and_their_secrets_stay_out(proof):
    cart, total, charges = proof.reproduced("context")
    assert (len(cart), total, charges) == (3, 3, 3)
    assert SIGNER not in proof.stored("context")


def test_a_message_that_a_tool_queued(proof):
    assert "Hurry" in proof.reproduced("enqueued")[2]


def test_approval(proof):
    assert proof.reproduced("approved")[0].startswith("o1 ")


def test_second_turn_from_a_store_that_is_not_here(proof):
    assert len(proof.reproduced("second_turn")) == 2


def test_an_edit_diverges_at_its_step_and_line(proof):
    with proof.edited(("timeout=0.05", "timeout=0.05, description='Slow.'")):
        [report] = proof.replay_cases("parallel").values()
    assert report["divergence"]["step"] == proof.calls("parallel", "model")[0].step
    assert report["divergence"]["line"] == proof.line_of("script(CITIES + more")
    assert "Slow." in report["text"]


def test_with_its_own_instrumentation_on(tmp_path):
    proof = Proof(tmp_path, "pydantic_ai_cases.py")
    proof.edit("model = new_model()", "Agent.instrument_all()\nmodel = new_model()")
    cases = "whole_result", "events", "delegation", "second_turn"
    proof.prove(*cases, before="")
    assert all(proof.reproduced(case) for case in cases)


def test_a_version_that_cannot_be_hooked(app):
    without(app, "pydantic_ai", "import pydantic_ai._uuid as module; del module.uuid7")


def test_example(app):
    run_example(app, "pydantic_ai")
