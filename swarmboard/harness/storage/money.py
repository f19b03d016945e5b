"""What a run costs in dollars. Prices are no part of a run's identity, so they can be given or changed afterwards."""

from collections.abc import Mapping, Sequence
from typing import Any

from swarmboard.harness.errors import BadInput, unknown
from swarmboard.harness.storage.format import Manifest, Run
from swarmboard.harness.storage.summary import Summary

Tokens = Mapping[str, Any]
"""Token counts under the names that the fields of a `Cost` have."""
KINDS = ("prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens")
EVERY_MODEL = ""
"""The key of a `--price` that names no model, and so applies to every model that is not given one of its own."""


def priced(runs: Sequence[Run], given: Mapping[str, Sequence[float]], *, strict: bool = True) -> list[Run]:
    """Give all these runs the same price for each model: the one in `given`, or else the one that was stored last.

    With `strict`, a price for a model that no run uses raises `BadInput`, since its name may be misspelt.
    """
    names = {name.lower() for run in runs for name in models_of(run.manifest)}
    if strict and (strange := given.keys() - names - {EVERY_MODEL}):
        raise BadInput(f"--price: {unknown('model of these runs', min(strange), names)}")
    oldest_first = sorted((run.manifest for run in runs), key=lambda manifest: manifest.priced or "")
    prices: dict[str, Sequence[float]] = {name: each for run in oldest_first for name, each in run.prices.items()}
    prices |= {name: price for name in names if (price := given.get(name, given.get(EVERY_MODEL)))}
    return [Run(run.folder, run.manifest.model_copy(update={"prices": prices})) for run in runs]


def models_of(manifest: Manifest) -> list[str]:
    """Return the names of the models that a run's system calls. A judge is not among them."""
    names = [manifest.backbone, *(role.name for role in manifest.roles.values())]
    return list(dict.fromkeys(names)) if manifest.uses_model else []


def unpriced(manifest: Manifest) -> list[str]:
    """Return the names of the system's models that have no price."""
    return [name for name in models_of(manifest) if name.lower() not in manifest.prices]


def mixes_models(manifest: Manifest) -> bool:
    """Return whether a role has another model than the backbone, so that its tokens may be worth more or less."""
    return any(role.model != manifest.model for role in manifest.roles.values())


def dollars_by_role(manifest: Manifest, total: Tokens, roles: Mapping[str, Tokens]) -> dict[str, float] | None:
    """Price each role's tokens, and under "" the rest of `total`. Return None unless every model has a price."""
    if not manifest.uses_model or unpriced(manifest):
        return None
    rest = {kind: total[kind] - sum(share.get(kind, 0) for share in roles.values()) for kind in KINDS}
    shares = {"": (manifest.backbone, rest)} | {role: (manifest.roles[role].name, own) for role, own in roles.items()}
    return {role: _bill(tokens, manifest.prices[name.lower()]) for role, (name, tokens) in shares.items()}


def dollars(manifest: Manifest, total: Tokens, roles: Mapping[str, Tokens]) -> float | None:
    """Price some tokens, of which `roles` says which went to each role. Return None unless every model has a price."""
    by_role = dollars_by_role(manifest, total, roles)
    return sum(by_role.values()) if by_role else None


def dollars_per_item(manifest: Manifest, summary: Summary) -> float | None:
    """Return the mean price of a test item, or None unless every model has a price."""
    return dollars(manifest, dict(summary), summary.roles)


def training_dollars(run: Run) -> float | None:
    """Return the mean price of training one seed, or None if that is not known.

    The first release did not record a training's tokens by role, which matters only if their prices differ.
    """
    manifest = run.manifest
    if not manifest.uses_model or unpriced(manifest):
        return None
    one_price = len({tuple(manifest.prices[name.lower()]) for name in models_of(manifest)}) == 1
    trainings = run.trainings()
    if not all(one_price or each.roles is not None for each in trainings):
        return None
    bills = (
        dollars(manifest, dict(each.cost), {role: dict(cost) for role, cost in (each.roles or {}).items()})
        for each in trainings
    )
    return sum(filter(None, bills)) / manifest.scope.seeds


def samples_for(manifest: Manifest, summary: Summary, single: Summary) -> int | None:
    """Return the number of samples from a run's backbone that cost as much as the run, or None if that is not known.

    Costs are matched in tokens, or in dollars if the run mixes models. `single` is the control with one sample.
    """
    if summary.is_unmetered:
        return None
    if not mixes_models(manifest):
        return max(round(summary.tokens / (single.tokens or 1)), 1)
    own, unit = dollars_per_item(manifest, summary), dollars(manifest, dict(single), {})
    return max(round(own / unit), 1) if own is not None and unit else None


def _bill(tokens: Tokens, price: Sequence[float]) -> float:
    """Price tokens by the million. Cached and reasoning tokens cost as much as others unless they have own prices."""
    prompt, completion, cached, reasoning = (tokens.get(kind, 0) for kind in KINDS)
    # A missing third or fourth price falls back to the first or second.
    of_prompt, of_completion, of_cached, of_reasoning = (*price, *price[len(price) - 2 : 2])
    plain = (prompt - cached) * of_prompt + (completion - reasoning) * of_completion
    return float(plain + cached * of_cached + reasoning * of_reasoning) / 1e6
