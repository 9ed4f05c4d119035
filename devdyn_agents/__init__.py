"""DevDyn's controllers, as policy classes."""

__devdyn_builtin__ = True

from devdyn_agents.champions import pretrained
from devdyn_agents.chemical.policy import Chemical
from devdyn_agents.core.batched_policy import BatchedPolicy
from devdyn_agents.core.brain import Brain, Neuron
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.gene_map import GeneMap, Span
from devdyn_agents.core.policy import Policy, controllers, load
from devdyn_agents.core.registration import make, register, thesis_controller
from devdyn_agents.core.snapshot import Link, NetworkSnapshot, Node
from devdyn_agents.ctrnn import CTRNN, NonDynamicCTRNN
from devdyn_agents.heuristics import scripted
from devdyn_agents.memoryless import Memoryless
from devdyn_agents.recurrent.plasticity_rules import plasticity_rule
from devdyn_agents.recurrent.policies import (
    Fixed,
    GrowthPruning,
    LargeFixed,
    MediumFixed,
    NoisyGrowthPruning,
    Plastic,
)
lazy from devdyn_agents.abcd_hebbian import ABCDHebbian
lazy from devdyn_agents.gated.policies import GRU, LSTM
lazy from devdyn_agents.gated.torch_conversion import from_torch, to_torch
lazy from devdyn_agents.graph.policy import Graph
lazy from devdyn_agents.ndp.policy import NDP
lazy from devdyn_agents.neuromodulated import Neuromodulated

__all__ = [
    "CTRNN",
    "GRU",
    "LSTM",
    "NDP",
    "ABCDHebbian",
    "BatchedPolicy",
    "Brain",
    "Chemical",
    "CompiledPolicy",
    "Fixed",
    "GeneMap",
    "Graph",
    "GrowthPruning",
    "LargeFixed",
    "Link",
    "MediumFixed",
    "Memoryless",
    "NetworkSnapshot",
    "Neuromodulated",
    "Neuron",
    "Node",
    "NoisyGrowthPruning",
    "NonDynamicCTRNN",
    "Plastic",
    "Policy",
    "Span",
    "controllers",
    "from_torch",
    "load",
    "make",
    "plasticity_rule",
    "pretrained",
    "register",
    "scripted",
    "thesis_controller",
    "to_torch",
]

register("fixed", Fixed)
register("medium-fixed", MediumFixed)
register("large-fixed", LargeFixed)
register("plastic", Plastic)
register("growth-pruning", GrowthPruning)
register("growth-pruning-95-noisy", NoisyGrowthPruning)
register("ctrnn", CTRNN)
register("ctrnn-non-dynamic", NonDynamicCTRNN)
register("chemical", Chemical)
register("memoryless", Memoryless)
register("gru", "devdyn_agents.gated.policies:GRU")
register("lstm", "devdyn_agents.gated.policies:LSTM")
register("layer-stack", "devdyn_agents.gated.stack:LayerStack")
register("abcd-hebbian", "devdyn_agents.abcd_hebbian:ABCDHebbian")
register("neuromodulated", "devdyn_agents.neuromodulated:Neuromodulated")
register("ndp", "devdyn_agents.ndp.policy:NDP")
register("graph", "devdyn_agents.graph.policy:Graph")
