"""The provider for `--backbone recorded:NAME`, which names a published model or a user's file of samples."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from swarmboard.harness.engines.provider import CONCURRENCY, Backbone, ModelSpec, Provider
from swarmboard.harness.errors import BadInput, unknown
from swarmboard.harness.models.decoding import Decoding
from swarmboard.harness.models.presets import Preset
from swarmboard.harness.models.recorded import Pool, Sample
from swarmboard.harness.storage.format import RECORDED
from swarmboard.harness.util.hashing import digest
from swarmboard.tasks.pools.own import SampleFile
from swarmboard.tasks.pools.published import PUBLISHED


def _build(spec: ModelSpec) -> Backbone:
    settings, name = spec.settings, spec.model.partition(":")[2]
    if settings.max_tokens or settings.max_reasoning_tokens or settings.request:
        raise BadInput(
            f"The replies of {spec.name} exist already, so --max-tokens, --max-reasoning-tokens and --request cannot "
            "change them. Leave those out."
        )
    read: Callable[[str], Mapping[str, Sequence[Sample]]]
    if published := PUBLISHED.get(name.lower()):
        identity, read = {RECORDED: name.lower(), "revision": published.revision}, published.read
        engine = f"replies published by {published.authors}"
    elif Path(name).suffix.lower() == ".jsonl" or Path(name).is_file():
        file = SampleFile(Path(name).expanduser())
        identity, read, engine = {RECORDED: "", "revision": file.checksum}, file.read, "replies from a file of samples"
    else:
        raise BadInput(
            f"{unknown('recorded model', name, PUBLISHED)} You can also name a file, as recorded:FILE.jsonl."
        )

    title = str(spec.name).lower() if published and spec.name == spec.model else str(spec.name)

    def pool(task: str) -> Pool:
        return Pool(title, digest(identity), read(task))

    backbone = partial(Backbone, title, identity, engine, Decoding(Preset(name)), timeout=0)
    return backbone(concurrency=settings.concurrency or CONCURRENCY, open=None, pool=cache(pool))


PROVIDER = Provider(serves=lambda spec: spec.about.is_recorded, build=_build)
