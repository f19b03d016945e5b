"""Servers that refuse a field, a schema, or an output limit that does not fit."""

import json

import pytest
from aiohttp import web

import swarmboard as sb
from tests.support.commands import only
from tests.support.scripted import error, prompt_of

SCHEMA = {"type": "object", "properties": {"answer": {"type": "integer"}}}


def body_of(status, body):
    return web.json_response(body, status=status)


@sb.system
async def sampled(problem, model):
    return await model.ask(problem.prompt, temperature=0.7, stop="\n")


@sb.system
async def structured(problem, model):
    return f"Answer: {json.loads(await model.ask(problem.prompt, schema=SCHEMA))['answer']}"


@pytest.mark.parametrize("field", ["seed", "stop", "temperature"])
@pytest.mark.parametrize(
    "refusal",
    [
        lambda name: error(400, f"Unsupported parameter: '{name}' is not supported with this model."),
        lambda name: body_of(400, [{"error": {"code": 400, "message": f'Unknown name "{name}": Cannot find field.'}}]),
        lambda name: body_of(422, {"detail": [{"type": "extra_forbidden", "loc": ["body", name], "msg": "Extra"}]}),
        lambda name: body_of(400, {"error": {"message": "That is not allowed here.", "param": name}}),
        lambda name: web.Response(status=400, text=f"Das Feld {name.upper()} ist unbekannt"),
        lambda name: error(404, f"No endpoints found that support the parameter {name}."),
        lambda name: error(500, f"TypeError: generate() got an unexpected keyword argument '{name}'"),
    ],
)
def test_a_field_that_a_refusal_names_is_dropped_whatever_the_wording(run, server, capsys, refusal, field):
    server.script = lambda body: refusal(field) if field in body else "Answer: 1\nAnswer: 2"
    assert run(system=sampled, limit=3, concurrency=1)["median"][0] == 1
    assert sum(field not in body for body in server.requests) == 3
    assert {"seed", "stop", "temperature"} - server.requests[-1].keys() == {field}
    assert field not in server.requests[-2]
    assert capsys.readouterr().err.count(f"does not support '{field}'") == 1
    assert ("temperature" in only("leaderboard.md").read_text()) == (field == "temperature")


def test_a_word_in_a_refused_prompt_drops_no_field_for_the_others(run, server):
    server.script = lambda body: error(400, "We had to stop: unsafe seed.") if "41" in prompt_of(body) else "Answer: 1"
    assert run(system=sampled, limit=4, concurrency=1)["statuses"][0]["refused"] == 1
    assert {"seed", "stop"} <= server.requests[-1].keys()


@pytest.mark.parametrize("field", ["seed", "stop", "temperature", "max_tokens"])
def test_null_drops_any_field(run, server, field):
    server.script = lambda body: error(400) if field in body else "Answer: 1\nAnswer: 2"
    assert (run(system=sampled, limit=2, request={field: None})["median"][0], len(server.requests)) == (1, 2)


def test_a_field_that_the_user_set_is_never_dropped(run, server):
    server.script = lambda body: error(400, "top_q is unknown") if "top_q" in body else "Answer: 1"
    with pytest.raises(sb.BadInput, match=r"top_q is unknown.*--request NAME=null"):
        run(request={"top_q": 1})
    assert all("top_q" in body for body in server.requests)


def test_four_stop_strings_are_sent_and_the_reply_is_cut_at_all(run, server):
    @sb.system
    async def brief(problem, model):
        return await model.ask(problem.prompt, stop=list("@#$%&"))

    server.script = lambda body: "Answer: 1 & Answer: 2"
    assert run(system=brief, limit=1)["median"][0] == 1
    assert [body["stop"] for body in server.requests] == [list("@#$%")]


def test_a_reply_that_is_cut_at_a_stop_string_is_whole_although_the_server_went_on_to_the_limit(run, server):
    @sb.system
    async def brief(problem, model):
        return await model.ask(problem.prompt, stop=list("@#$%&"))

    choice = {"message": {"content": "Answer: 1 & then"}, "finish_reason": "length"}
    server.script = lambda body: web.json_response({"choices": [choice]})
    assert run(system=brief, limit=1)["truncated_calls"][0] == 0


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "the prompt is longer than the context length"),
        (500, "the input length exceeds the context length"),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
        (400, "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length"),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        (400, "the request exceeds the available context size, try increasing it"),
        (400, "Your input exceeds the context window of this model."),
        (400, "Input is too long for requested model."),
        (400, "Please reduce the length of the messages or completion."),
        (400, "Range of input length should be [1, 30720]"),
        (400, "too many tokens: total number of tokens in the prompt cannot exceed 4081"),
        (400, "Trying to keep the first 9000 tokens when context the overflows."),
        (400, "The prompt does not fit in the model's context."),
        (422, "`inputs` must have less than 4096 tokens. Given: 9000"),
        (413, "Request Entity Too Large"),
    ],
)
def test_an_overflow_is_known_in_any_wording(run, server, status, said):
    server.script = lambda body: error(status, said) if "43" in prompt_of(body) else "Answer: 1"
    board = run(limit=5)
    assert (board["median"][0], board["statuses"][0]["overflow"]) == (0.8, 1)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."),
        (429, "Too many tokens, please wait before trying again."),
        (503, "The maximum number of tokens in the queue is exceeded."),
        (500, "Context size has been exceeded."),
    ],
)
def test_a_passing_lack_of_room_is_no_overflow(run, server, status, said):
    server.script = lambda body: error(status, said) if len(server.requests) == 1 else "Answer: 1"
    assert (run(limit=1)["median"][0], server.requests[0]) == (1, server.requests[1])


@pytest.mark.parametrize(
    ("said", "fitted"),
    [
        (
            "This model's maximum context length is 4096 tokens. However, you requested 4200 tokens (200 in the "
            "messages, 4000 in the completion). Please reduce the length of the messages or completion.",
            3896,
        ),
        (
            "'max_tokens' or 'max_completion_tokens' is too large: 4000. This model's maximum context length is 4096 "
            "tokens and your request has 200 input tokens (4000 > 4096 - 200).",
            3896,
        ),
        ("input length and `max_tokens` exceed context limit: 200 + 4000 > 4,096", 3896),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 200 `inputs` tokens and 4000 more", 3896),
        ("max_tokens is too large: 4000. This model supports at most 2048 completion tokens.", 2048),
        ("The maximum context length is 4096 tokens.", None),
        ("The context length is exceeded.", None),
    ],
)
def test_the_output_limit_is_fitted_to_the_room_that_is_left(run, server, said, fitted):
    server.script = lambda body: error(400, said) if body.get("max_tokens", 0) > (fitted or 3896) else "Answer: 1"
    assert run(limit=1, max_tokens=4000)["median"][0] == 1
    assert server.requests[-1].get("max_tokens") == fitted


def test_a_schema_is_sent_as_strict_and_closed_where_that_is_demanded(run, server):
    def script(body):
        asked = body["response_format"]["json_schema"]
        if asked["schema"].get("additionalProperties") is not False:
            return error(400, "Invalid schema for response_format 'reply': 'additionalProperties' must be false.")
        return '{"answer": 1}' if asked.get("strict") else "One."

    server.script = script
    assert (run(system=structured, limit=3, concurrency=1)["median"][0], len(server.requests)) == (1, 4)
    assert not sb.load()["dropped_fields"].any()


@pytest.mark.parametrize(
    "unsupported",
    [
        lambda kind: kind == "json_schema" and error(400, "This response_format type is unavailable now"),
        lambda kind: kind and error(400, "Structured outputs are not supported by this model."),
        lambda kind: kind and "I think that it is one.",
    ],
)
def test_a_schema_that_cannot_be_enforced_goes_in_the_prompt_and_the_run_says_so(run, server, unsupported):
    def script(body):
        kind = body.get("response_format", {}).get("type")
        if not isinstance(objection := unsupported(kind), bool | None):
            return objection
        assert json.dumps(SCHEMA) in prompt_of(body)
        return '```json\n{"answer": 1}\n```'

    server.script = script
    board = run(system=structured, limit=3, concurrency=1)
    assert (board["median"][0], board.attrs["spent"]) == (1, {"calls": 3, **server.usage})
    assert all("response_format" in dropped for dropped in sb.load()["dropped_fields"])
