"""Where each data set is downloaded from, at a pinned commit. The files' hashes are in `checksums.txt`."""

from pathlib import Path

from swarmboard.harness.data import Source


def _github(folder: str, repositories: list[str], commit: str, path: str = "", only: str = "") -> Source:
    """Describe a data set whose files are in a GitHub repository.

    Args:
        folder: The data set's folder in the cache, in a mirror and in `checksums.txt`.
        repositories: The repository and any forks that have the same commit, to be tried in this order.
        commit: The commit to download from.
        path: The folder in the repository that holds the files, unless they are at its top.
        only: If given, only the files whose names begin with this belong to the data set.
    """
    within = f"{folder}/{only}"
    lines = (line.split() for line in Path(__file__).with_name("checksums.txt").read_text().splitlines())
    return Source(
        folder,
        tuple(
            f"https://raw.githubusercontent.com/{repository}/{commit}/{path}".rstrip("/") for repository in repositories
        ),
        {name.removeprefix(f"{folder}/"): checksum for checksum, name in lines if name.startswith(within)},
    )


_TREE_OF_THOUGHTS = ["princeton-nlp/tree-of-thought-llm"], "ab400345c5ea39d28ea6d7d3be0e417b11113c87"
_EVALCHEMY = ["mlfoundations/evalchemy"], "6ed674159b37f740f2353a86f596f49f6ac13c19"
_RL_THOR = ["Kajiih/rl_thor"], "5907c98545245efc0f060db55e5d2307de8801d2"

GAME24 = _github("game24", *_TREE_OF_THOUGHTS, "src/tot/data/24")
CROSSWORDS = _github("crosswords", *_TREE_OF_THOUGHTS, "src/tot/data/crosswords")
BBH = _github("bbh/bbh", ["suzgunmirac/BIG-Bench-Hard"], "9ee07bd481feebf959a6b59d61ea57bdcf30964d", "bbh")
MMLU = _github(
    "mmlu",
    [f"{owner}/chain-of-thought-hub" for owner in ("FranxYao", "lu-wang-dl", "aiomodel")],
    "64c0989c4ad28f229a34661246c72621780c1830",
    "MMLU/data",
)
GSM8K = _github(
    "gsm8k", ["openai/grade-school-math"], "3101c7d5072418e28b9008a6636bde82a006892c", "grade_school_math/data"
)
SVAMP = _github("svamp", ["arkilpatel/SVAMP"], "689d7ccac74b9983a2ac7cc3b264f441b99e7c53")
AQUA = _github("aqua", ["google-deepmind/AQuA"], "26b64ed1f22208c6742f47df547dfd65088ec30d")
MATH500 = _github("math500", *_EVALCHEMY, "eval/chat_benchmarks/MATH500/data")
AIME_2024 = _github("aime", *_EVALCHEMY, "eval/chat_benchmarks/AIME24/data", only="aime24")
AIME_2025 = _github("aime", *_EVALCHEMY, "eval/chat_benchmarks/AIME25/data", only="aime25")
MMLU_PRO_REPLIES = _github(
    "mmlu-pro", ["TIGER-AI-Lab/MMLU-Pro"], "f418b116db00b065c2aea046518d8fcf74d39872", "eval_results"
)
# MMLU-Pro has no plain copy on GitHub. This file of one model's replies has every question, with its options and label.
MMLU_PRO = MMLU_PRO_REPLIES.only("model_outputs_Meta-Llama-3_1-70B-Instruct_5shots.zip")
BEST_OF_INFINITY = _github(
    "pools/best-of-infinity",
    ["jkomiyama/BoInf-code-publish"],
    "fbcb0970b0e235e9e5d8d7f5f1a6c81fe96d259c",
    "boinf/jsonl",
)
HUMANEVAL_PLUS = _github(
    "humanevalplus", ["evalplus/humanevalplus_release"], "200defce9e3429d28ca215b6dd061c0f7f31c18b"
)
MBPP_PLUS = _github("mbppplus", ["evalplus/mbppplus_release"], "dadf43da556a00f7bacd71cb154f2932757d9144")
THOR_LAYOUTS = _github(
    "thor/layouts", ["askforalfred/alfred"], "f91f4c0c96c7a29f33d0557f86b0a21035379b3b", "gen/layouts"
)
THOR_OBJECTS = _github("thor/objects", *_RL_THOR, "dev/data/objects_metadata_samples")
THOR_KINDS = _github("thor", *_RL_THOR, "src/rl_thor/data", only="object_types")
