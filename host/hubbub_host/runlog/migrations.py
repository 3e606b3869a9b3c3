"""Reading what earlier releases stored. The files themselves are never changed."""

from typing import Any

from hubbub_node.core.port import Config

# The settings that name a module for the node to import.
MODULE_SETTINGS = (
    "walk",
    "service",
    "reference_module",
    "vector_module",
    "std_module",
    "percentile_module",
    "trimmed_mean_module",
)

# Where the node's modules were in version 0.1.0, and where they are now; both within hubbub_node.
_MOVED = {
    "algorithms.average": "algorithms.averaging.average",
    "algorithms.push_sum": "algorithms.averaging.push_sum",
    "algorithms.flow_updating": "algorithms.averaging.flow_updating",
    "algorithms.pull_gossip": "algorithms.gossip.pull",
    "algorithms.pull_gossip_varied": "algorithms.gossip.pull_varied",
    "algorithms.rl_gossip": "algorithms.gossip.rl",
    "algorithms.rl_gossip_varied": "algorithms.gossip.rl_varied",
    "algorithms.rl_gossip_paper": "algorithms.gossip.rl_paper",
    "gossip.local_reference": "algorithms.gossip.local_reference",
    "gossip.mean_reference": "algorithms.gossip.mean_reference",
    "algorithms.token_lms": "algorithms.regression.token_miso",
    "algorithms.token_lms_paper": "algorithms.regression.token_lms",
    "algorithms.token_iag": "algorithms.regression.token_iag",
    "algorithms.token_iag_step": "algorithms.regression.token_iag_step",
    "algorithms.token_rls": "algorithms.regression.token_rls",
    "algorithms.token_rls_forgetting": "algorithms.regression.token_rls_forgetting",
    "algorithms.diffusion_lms": "algorithms.regression.diffusion_admm",
    "algorithms.diffusion_lms_step": "algorithms.regression.diffusion_lms",
    "walks.metropolis": "links.walks.metropolis",
    "walks.uniform": "links.walks.uniform",
    "walks.ring": "links.walks.ring",
    "walks.learned": "links.walks.learned",
    "walks.loopless": "links.walks.loopless",
}
_PRESENT_NAMES = {f"hubbub_node.{then}": f"hubbub_node.{now}" for then, now in _MOVED.items()}

# The rules of version 0.1.0, by module, that were not always what the algorithm's name says.
_RULES = {
    "hubbub_node.algorithms.average": "tree-average",
    "hubbub_node.algorithms.rl_gossip": "rl-gossip",
    "hubbub_node.algorithms.token_lms": "token-miso",
    "hubbub_node.algorithms.token_rls": "token-rls",
    "hubbub_node.algorithms.diffusion_lms": "diffusion-admm",
    "hubbub_node.algorithms.diffusion_lms_step": "diffusion-lms-pairwise",
}


def migrated(meta: dict[str, Any]) -> dict[str, Any]:
    """A log's meta as this version would have written it."""
    if "question" not in meta:  # Version 0.1.0 had three, and told them apart by the set-up.
        own_target = meta.get("own", {}).get("target")
        meta["question"] = "own" if own_target else "fit" if meta.get("regressor_names") else "mean"
        first: dict[str, Any] = next(iter(meta.get("configs", ())), {})
        meta["rule"] = _RULES.get(first.get("module", ""), meta.get("algorithm", {}).get("name"))
        meta["configs"] = [_renamed(config) for config in meta.get("configs", ())]
    return meta


def _renamed(config: Config) -> Config:
    names, settings = _PRESENT_NAMES, config["settings"]
    modules = {key: names.get(settings[key], settings[key]) for key in MODULE_SETTINGS if key in settings}
    return config | {"module": names.get(config["module"], config["module"]), "settings": settings | modules}
