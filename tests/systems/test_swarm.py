"""The graph, its distribution, and the learning of edges."""

from collections import Counter
from graphlib import TopologicalSorter
from random import Random

import pytest
import torch

from swarmboard.harness.models.requests import Completion
from swarmboard.harness.search import State
from swarmboard.systems.swarm.agents import SwarmShape
from swarmboard.systems.swarm.edges import EdgePolicy, draw, log_probability
from swarmboard.systems.swarm.graph import Swarm
from swarmboard.tasks.game24 import Game24Problem
from swarmboard.thoughts import pick, read_verdict
from tests.support.commands import read_json
from tests.support.planted import SMALL_SWARM, Riddle, planted_model
from tests.support.scripted import error, prompt_of
from tests.support.tasks import CROSSWORD
from tests.support.timed_engine import play

SWARM = Swarm(SwarmShape())
RIDDLE = Riddle("0", "A riddle")


def run_graph(graph, problem, script):
    def engine(request):
        return Completion(script(request.messages[-1]["content"], request.seed), 1, 1, seconds=1)

    reply, meter, _ = play(lambda model: SWARM.run(graph, problem, model), engine)
    return reply, meter


def calls_by_node(meter):
    """Generation calls, without those that value."""
    return Counter(
        call.path[0] for call in meter.calls if "impossible" not in call.request.messages[-1]["content"][-40:]
    )


def game24_model(prompt, seed):
    if "numbers left are" not in prompt:
        return "likely"
    first, second = prompt.rpartition("left are")[2].replace(".", "").split()[:2]
    return "\n".join(f"{first} {sign} {second} = 0" for sign in "*+-")


def test_the_graph_has_12_nodes_and_69_optional_edges():
    assert len({node for edge in SWARM.fixed for node in edge}) == 12
    assert len(set(SWARM.candidates)) == 69
    assert not set(SWARM.candidates) & set(SWARM.fixed)


@pytest.mark.parametrize("theta", [0.1, 0.5, 0.95])
def test_every_sample_is_acyclic(theta):
    random = Random(0)
    for _ in range(100):
        order = TopologicalSorter()
        for parent, child in [*SWARM.fixed, *draw(SWARM, [theta] * 69, random).graph]:
            order.add(child, parent)
        assert list(order.static_order())[-1] == "OUT"


def test_the_probabilities_of_all_outcomes_sum_to_one_and_match_their_frequencies():
    tiny = Swarm(SwarmShape(**SMALL_SWARM))
    tiny.candidates = [("T1", "G1"), ("G1", "T1"), ("R", "T1"), ("TF", "R")]
    logits, random = torch.tensor([0.3, -0.2, 0.8, 0.1]), Random(0)
    draws = [draw(tiny, logits.sigmoid().tolist(), random) for _ in range(4000)]
    distinct = list({each.graph: each for each in draws}.values())
    probabilities = log_probability(logits, distinct).exp()
    counts = Counter(each.graph for each in draws)
    assert len(distinct) < 16
    assert probabilities.sum().item() == pytest.approx(1)
    assert probabilities.tolist() == pytest.approx([counts[each.graph] / 4000 for each in distinct], abs=0.03)


def test_the_critic_learns_the_mean_reward():
    policy, random = EdgePolicy(69, 0.1, 0.01, "critic", 0), Random(0)
    for _ in range(100):
        policy.update([draw(SWARM, policy.theta, random) for _ in range(4)], [1, 1, 1, 0])
    assert policy.value().item() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("baseline", ["none", "critic", "average"])
def test_a_useful_edge_gains_probability(run, server, baseline):
    server.script = planted_model
    board = run(system="gptswarm", set={"colours": "red", "steps": 100, "baseline": baseline, **SMALL_SWARM})
    learned = read_json("seed-0-fold-0.json")["artifact"]
    theta = dict(zip(learned["edges"], learned["checkpoints"]["100"], strict=True))
    assert list(learned["checkpoints"]) == [str(step) for step in range(10, 101, 10)]
    assert theta["R>T1"] > 0.8
    assert sum(learned["rewards"][-10:]) > sum(learned["rewards"][:10]) + 4
    assert board["median"][0] == 1
    assert board["training"][0]["calls"] > 5 * board.attrs["spent"]["calls"]


def test_the_tree_branches_in_two_and_the_agents_run_side_by_side():
    _, meter = run_graph((), Game24Problem("0", "2 3 5 7"), game24_model)
    assert calls_by_node(meter) == {"T1": 1, "T2": 2, "T3": 4, "G1": 1, "G2": 1, "R": 1, "G3": 1, "G4": 1, "GF": 1}
    assert meter.clock.depth == meter.clock.seconds == 6


def test_without_optional_edges_a_run_makes_20_generation_calls_before_finishing():
    def script(prompt, seed):
        slot = prompt.rpartition("Open clues:\n")[2][:2]
        return f"{slot}. aaaaa (high)\n{slot}. bbbbb (low)" if "Open clues" in prompt else "likely"

    _, meter = run_graph((), CROSSWORD, script)
    calls = calls_by_node(meter)
    assert (calls.pop("TF"), calls.pop("GF"), calls.total()) == (8, 1, 20)


def test_a_dead_thought_is_not_expanded():
    def script(prompt, seed):
        return "impossible" if "5 6 7 make" in prompt else game24_model(prompt, seed)

    assert calls_by_node(run_graph((), Game24Problem("0", "2 3 5 7"), script)[1])["T2"] == 1


def test_a_node_waits_for_its_parents_and_graphs_share_their_draws():
    def script(prompt, seed):
        return f"Step {seed}." if seed else f"Thinking about {len(prompt)} letters."

    plain, joined = (run_graph(graph, RIDDLE, script)[1] for graph in ((), (("R", "T1"),)))
    assert min(call.start for call in joined.calls if call.path[0] == "T1") == 2  # G2 repeats the request of G1
    seeds = [{call.request.seed for call in meter.calls if call.path[0] in ("T1", "T2")} for meter in (plain, joined)]
    assert seeds[0] < seeds[1]


def test_pick_prefers_an_answer_then_check_then_frequency_then_value_then_arrival():
    problem = Game24Problem("0", "1 2 3 4")
    invalid, a, b = (State(reply=f"Answer: {text}") for text in ("1 + 2", "1+2+3+4", "1*2*3*4"))

    def best(*candidates):
        return play(lambda _: pick(problem, candidates))[0]

    assert best((State(), 20)) == ""
    assert best((State(), 20), (invalid, 0)) == invalid.reply
    assert best((invalid, 20), (invalid, 20), (a, 0)) == a.reply
    assert best((a, 20), (b, 0), (b, 0)) == b.reply
    assert best((a, 1), (b, 20)) == b.reply
    assert best((a, 1), (b, 1)) == a.reply


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Likely? No: IMPOSSIBLE.", "impossible"),
        ("**Sure**", "sure"),
        ("3 * 8 = 24, so I am sure of it", "sure"),
        ("Impossible\n\nI made sure to try all ways", "impossible"),
        ("Impossible. The work is most likely wrong.", "impossible"),
        ("It is not possible to make 24.", "impossible"),
        ("Sure! Let's try. No way works.", "likely"),
        ("Sure. First, add them. That fails, so it's impossible to make 24.", "impossible"),
        ("I can't be sure.", "likely"),
        ("I am not sure", "likely"),
        ("sure, likely or impossible", "likely"),
    ],
)
def test_verdicts(reply, verdict):
    assert read_verdict(reply) == verdict


def test_one_overflowing_node_does_not_cost_the_answer(run, server):
    options = {"steps": 0, "dev_items": 1}
    too_long = "context_length_exceeded"
    server.script = lambda body: error(400, code=too_long) if "plan a better" in prompt_of(body) else "Answer: 1"
    assert run(system="gptswarm", set=options, limit=1)["median"][0] == 1
    server.script = lambda body: error(400, code=too_long)
    assert run(system="gptswarm", set=options, limit=1, model_tag="short")["statuses"][0]["overflow"] == 1
