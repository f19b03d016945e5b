"""GPTSwarm and DynaSwarm over a user's own nodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import swarmboard as sb
from swarmboard.harness.util.hashing import digest
from swarmboard.systems.dynaswarm import DYNASWARM
from swarmboard.systems.gptswarm import GPTSWARM
from swarmboard.systems.swarm.agents import Chain, SwarmShape, functions_of, team
from swarmboard.systems.swarm.effort import effort
from swarmboard.systems.swarm.graph import Swarm


def gptswarm(name: str, agents: Sequence[Chain]) -> sb.System:
    """Make a GPTSwarm system from your own agents. It learns one graph over their nodes.

    A node is a function `async def node(problem, model, inputs)`. It gets the texts that its parents emitted, and
    returns a text or a list of texts. The last node of the first agent always feeds the swarm's answer. The edges
    between agents, and from your other nodes to the answer, are learned.

    Args:
        name: The system's name in commands and on leaderboards.
        agents: The swarm's agents. Each is a list of nodes that run one after another, a single node, or the name of a
            built-in agent: "tree" or "reflection".

    Returns:
        A system with the options of the built-in `gptswarm`.

    Raises:
        BadInput: An agent is not of that form, or the swarm has no edge to learn.

    Example:
        >>> async def solver(problem, model, inputs):
        ...     return await model.ask(sb.paragraphs(problem.prompt, *inputs))
        >>> async def adviser(problem, model, inputs):
        ...     return await model.ask(sb.paragraphs(problem.brief, "List the facts that matter."))
        >>> panel = sb.gptswarm("panel", [[solver], [adviser], "reflection"])
        >>> panel.name
        'panel'
    """
    return _with_agents(GPTSWARM, name, agents)


def dynaswarm(name: str, agents: Sequence[Chain]) -> sb.System:
    """Make a DynaSwarm system from your own agents. It learns K graphs over their nodes, and picks one for each item.

    A node is a function `async def node(problem, model, inputs)`. It gets the texts that its parents emitted, and
    returns a text or a list of texts. The last node of the first agent always feeds the swarm's answer. The edges
    between agents, and from your other nodes to the answer, are learned.

    Args:
        name: The system's name in commands and on leaderboards.
        agents: The swarm's agents. Each is a list of nodes that run one after another, a single node, or the name of a
            built-in agent: "tree" or "reflection".

    Returns:
        A system with the options of the built-in `dynaswarm`.

    Raises:
        BadInput: An agent is not of that form, or the swarm has no edge to learn.

    Example:
        >>> async def solver(problem, model, inputs):
        ...     return await model.ask(sb.paragraphs(problem.prompt, *inputs))
        >>> async def adviser(problem, model, inputs):
        ...     return await model.ask(sb.paragraphs(problem.brief, "List the facts that matter."))
        >>> panel = sb.dynaswarm("panel", [[solver], [adviser], "reflection"])
        >>> panel.name
        'panel'
    """
    return _with_agents(DYNASWARM, name, agents)


def _with_agents(system: sb.System, name: str, chains: Sequence[Chain]) -> sb.System:
    """Return a copy of a built-in swarm system under a new name, with these agents in place of its own."""
    assert system.fit
    agents = partial(team, chains=tuple(chains))
    swarm = Swarm(SwarmShape(), agents)
    if not swarm.candidates:
        raise sb.BadInput(f"The swarm {name} has no edge to learn. Give it two nodes or more.")
    functions = [function for chain in chains for function in functions_of(chain)]
    return replace(
        system,
        name=name.lower(),
        solve=partial(system.solve, agents=agents),
        fit=partial(system.fit, agents=agents),
        effort=partial(effort, agents=agents),
        # Later versions changed how the built-in agents read verdicts, and what their repeated requests cost.
        version=system.version if any(isinstance(chain, str) for chain in chains) else 1,
        sources=(*functions, digest(swarm.fixed, swarm.candidates)),
    )
