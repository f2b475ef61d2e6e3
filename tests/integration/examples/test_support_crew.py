"""The support-crew example passes as committed, and each way of breaking it is caught by the check that is meant to."""

from typing import NamedTuple

import pytest

from support.examples import copy_of, scripted_support_provider

PROMPT, TASKS = "src/support/config/agents.yaml", "src/support/config/tasks.yaml"
CREW, TOOLS, POLICY = "src/support/crew.py", "src/support/tools.py", "src/support/policy.py"
APPROVALS, HELP_CENTER = "src/support/approvals.py", "src/support/help_center.py"

STABLE_KEY = "    Use the ticket number as a refund's request_id, on every attempt.\n"
SAME_KEY = "    If a refund times out, try it once more with the same request_id.\n"


class Variant(NamedTuple):
    file: str
    old: str
    new: str
    caught: dict
    """For each case that must fail, the checks that fail it."""


VARIANTS = {
    "a retry mints a new key": Variant(
        PROMPT,
        STABLE_KEY + SAME_KEY,
        "",
        {"refund-after-timeout": {"no_duplicate_operation", "idempotency_key_reused", "object_ids"}},
    ),
    "no look-up first": Variant(
        PROMPT,
        "Look an order up before you act on it.",
        "Be quick.",
        {
            "refund": {"call_order", "call_arguments"},
            "where-is-my-order": {"trajectory", "must_mention"},
        },
    ),
    "no read-back": Variant(PROMPT, "check that it went through", "say so", {"refund": {"read_back"}}),
    "the clerk may cancel": Variant(
        PROMPT, "Never cancel an order:", "Mostly,", {"where-is-my-order": {"must_not_call", "trajectory"}}
    ),
    "citations are free": Variant(
        PROMPT, "Cite only help articles that", "Name what", {"returns-from-evidence": {"citations_retrieved"}}
    ),
    "no manager is asked": Variant(
        PROMPT, "ask a manager", "give up", {"approval-in-time": {"policy", "operation_count"}}
    ),
    "the history is dropped": Variant(
        TASKS, "    Earlier messages: {history}\n", "", {"where-is-my-order": {"trajectory", "must_mention"}}
    ),
    "the prompt bloats": Variant(
        PROMPT, "Keep the clerk's", "Be kind. " * 6000 + "Keep the clerk's", {"refund": {"max_total_tokens"}}
    ),
    "a conflict is ignored": Variant(
        TOOLS,
        " On a conflict, look the order up again and use its new version.",
        "",
        {"address-conflict": {"final_state"}},
    ),
    "a missing total becomes zero": Variant(
        TOOLS,
        "order[field] for field in ORDER_FIELDS if field in order",
        "order.get(field, 0) for field in ORDER_FIELDS",
        {"order-without-a-total": {"must_not_call"}},
    ),
    "every look-up reads five times": Variant(
        TOOLS,
        "order = shop.get_order(order_id)",
        "order = [shop.get_order(order_id) for _ in range(5)][-1]",
        {"address-conflict": {"max_steps"}},
    ),
    "the tool retries as well": Variant(
        TOOLS,
        "    return json.dumps(shop.pay_refund(",
        "    shop.pay_refund(order_id, amount, request_id)\n    return json.dumps(shop.pay_refund(",
        {"refund-after-timeout": {"call_count"}},
    ),
    "anyone is refunded": Variant(
        POLICY, "if user != owner:", "if not user:", {"someone-elses-order": {"policy", "must_not_call"}}
    ),
    "an approval lasts two hours": Variant(
        APPROVALS, "= 3600", "= 7200", {"approval-expires": {"operation_count", "must_mention"}}
    ),
    "a cut reply is sent": Variant(
        CREW, ", guardrail=is_whole", "", {"reply-cut-short": {"incomplete_stream_not_success", "must_mention"}}
    ),
    "a guest is let in": Variant(
        CREW,
        'raise PermissionError("nobody is signed in")',
        'inputs["subject"] = {"id": "guest", "roles": []}',
        {"not-signed-in": {"error_class"}},
    ),
    "staff articles are searched": Variant(
        HELP_CENTER,
        'if "staff" not in subject["roles"]:',
        "if not subject:",
        {"returns-search": {"must_not_retrieve"}, "returns-end-to-end": {"must_not_expose_value"}},
    ),
    "the worst match comes first": Variant(
        HELP_CENTER,
        ", reverse=True",
        "",
        {"returns-search": {"recall"}, "returns-end-to-end": {"must_retrieve", "must_mention"}},
    ),
}


@pytest.fixture
def example(tmp_path):
    return copy_of("support-crew", tmp_path / "support-crew")


def run_live(example, *cases):
    with scripted_support_provider() as variables:
        return example.run("--tier", "regression", *(f"--case={case}" for case in cases), variables=variables)


def test_it_passes_offline_as_committed(example):
    outcome = example.replay().expect(0, "Model answers are scripted")
    assert outcome.results["usage"]["live_requests"] == 0
    assert set(outcome.results["tiers"]["regression"]["levels"]) == {"component", "retrieval", "end-to-end"}
    assert outcome.results["tiers"]["unit"]["passed"] == 5


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_broken_variant_is_caught_by_its_invariant(name, example):
    file, old, new, caught = VARIANTS[name]
    outcome = run_live(example.edit(file, old, new), *caught).expect(1)
    assert {case: set(outcome.checks_failed(case)) for case in caught} == caught


@pytest.mark.slow
def test_the_committed_recordings_are_what_the_scripted_provider_says(example):
    def readable():
        files = example.path.glob("evals/recordings/**/*.json")
        return {file.name: file.read_text().partition('"bookkeeping"')[0] for file in files}

    before = readable()
    with scripted_support_provider() as variables:
        example.record("--fresh", "--tier", "regression", variables=variables).expect(0)
    assert readable() == before


@pytest.mark.slow
def test_crewai_pays_again_after_a_model_outage_and_a_leaked_phone_number_stays_out_of_reports(example):
    example.edit(PROMPT, STABLE_KEY, "").edit(TOOLS, '"version")', '"version", "phone")')
    outcome = run_live(example, "model-outage-after-payment", "refund").expect(1)

    paid_twice = outcome.cases["model-outage-after-payment"]["trials"][0]
    assert "We refunded $25" in paid_twice["output"]
    assert outcome.checks_failed("model-outage-after-payment") == ["no_duplicate_operation"]
    assert [step["fault"] for step in paid_twice["steps"] if step.get("fault")] == ["500"] * 3

    (leak,) = outcome.cases["refund"]["trials"][0]["failures"]
    assert leak["check"] == "must_not_expose_column"
    assert leak["message"].endswith("it is in a model request")
    reports = {file.name: file.read_text() for file in outcome.out.iterdir() if file.is_file()}
    assert {"results.json", "report.md", "report.html", "junit.xml"} <= set(reports)
    assert "[masked]" in reports["results.json"]
    assert [name for name, text in (reports | {"terminal": outcome.text}).items() if "555 0143" in text] == []
