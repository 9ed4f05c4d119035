"""Synapses that grow and are pruned (Balaam 2006, equations 8.11 and 8.12)."""

import math
from typing import Any

import numpy as np

from devdyn_agents.core.brain import read_into
from devdyn_agents.core.gene_map import Span
from devdyn_agents.recurrent.synapses import PlasticSynapses
from devdyn_agents.recurrent.wiring import Wiring
from devdyn_envs.kernel import (
    CounterRNG,
    Floats,
    Kernel,
    Mask,
    any_lane,
    clip,
    floats,
    ints,
    many,
    masks,
    maximum,
    minimum,
    where,
)
from devdyn_envs.kernel.lanes import bits_in
from devdyn_envs.kernel.rng import WORD_MASK

WINDOW_BOUND = Span(-8, 8)
WORD_BITS = 32


class ActivityWindow(Kernel):
    """Closed intervals of the two firing rates. An interval with low > high is empty."""

    def __init__(self) -> None:
        self.pre_low = floats()
        self.pre_high = floats()
        self.post_low = floats()
        self.post_high = floats()

    def contains(self, pre_rate: Floats, post_rate: Floats) -> Mask:
        is_pre_valid = (pre_rate >= self.pre_low) & (pre_rate <= self.pre_high)
        return is_pre_valid & (post_rate >= self.post_low) & (post_rate <= self.post_high)

    def set_always_true(self) -> None:
        self.pre_low = self.post_low = 0.0
        self.pre_high = self.post_high = 1.0

    def is_satisfiable(self) -> Mask:
        """Return whether the window contains any pair of firing rates in [0, 1]."""
        is_pre_valid = maximum(self.pre_low, 0.0) <= minimum(self.pre_high, 1.0)
        return is_pre_valid & (maximum(self.post_low, 0.0) <= minimum(self.post_high, 1.0))


class PrunableSynapses(PlasticSynapses):
    """Plastic synapses that grow or die at random while their rates are inside a window."""

    def __init__(self, wiring: Wiring, rule: Any, time_step: float, settings: Any) -> None:
        super().__init__(wiring, rule, time_step)
        synapse_count, slot_count = len(wiring.slots), len(wiring.first_synapses)
        self.gene_spans += [WINDOW_BOUND] * 8
        self.parameter_count = len(self.gene_spans)
        self.initial_alive_probability = settings.alive_at_birth
        self.growth_probability = settings.growth_rate * time_step
        self.death_probability = settings.death_rate * time_step
        self.guided_growth, self.guided_death = settings.guided_growth, settings.guided_death
        self.alive = masks(synapse_count)
        self.may_flip = ints(math.ceil(synapse_count / WORD_BITS))
        """A bit for each synapse whose current window is satisfiable. Few random windows are."""
        self.growth_window = many(ActivityWindow(), slot_count)
        self.death_window = many(ActivityWindow(), slot_count)
        self.alive_at_mark = masks(synapse_count)

    def read_genes(self, slot: int, parameters: np.ndarray, start: int) -> None:
        growth_window, death_window = self.growth_window[slot], self.death_window[slot]
        start = read_into(self.genes[slot], parameters, start)
        read_into(death_window, parameters, read_into(growth_window, parameters, start))
        if not self.guided_growth:
            growth_window.set_always_true()
        if not self.guided_death:
            death_window.set_always_true()

    def sample_alive(self, index: int, random: CounterRNG) -> None:
        self.set_alive(index, random.uniform(0.0, 1.0) < self.initial_alive_probability)

    def set_alive(self, index: int, alive: Mask) -> None:
        slot, word, bit = self.wiring.slots[index], index // WORD_BITS, 1 << index % WORD_BITS
        self.alive[index] = alive
        may_flip = where(
            alive,
            self.death_window[slot].is_satisfiable(),
            self.growth_window[slot].is_satisfiable(),
        )
        self.may_flip[word] = self.may_flip[word] & (WORD_MASK ^ bit) | may_flip * bit

    def get_weight(self, index: int, slot: int) -> Floats:
        return where(self.alive[index], self.weight[index], 0.0)

    def is_alive(self, index: int) -> Mask:
        return self.alive[index]

    def list_weights(self) -> list:
        pairs = zip(self.weight, self.alive, strict=True)
        return [weight if is_alive else None for weight, is_alive in pairs]

    def update(self, sources: Floats, targets: Floats, reward: Floats, random: CounterRNG) -> None:
        self.update_weights(sources, targets, reward)
        for word in range(len(self.may_flip)):
            for bit_index in bits_in(self.may_flip[word]):
                self.flip_if_due(word * WORD_BITS + bit_index, sources, targets, random)

    def flip_if_due(self, index: int, sources: Floats, targets: Floats, random: CounterRNG) -> None:
        wiring, alive = self.wiring, self.alive[index]
        pre_rate = clip(sources[wiring.sources[index]], 0.0, 1.0)
        post_rate, slot = targets[wiring.targets[index]], wiring.slots[index]
        is_in_window = where(
            alive,
            self.death_window[slot].contains(pre_rate, post_rate),
            self.growth_window[slot].contains(pre_rate, post_rate),
        )
        if any_lane(is_in_window):
            probability = where(alive, self.death_probability, self.growth_probability)
            flips = is_in_window & (random.peek_uniform(index, 0.0, 1.0) < probability)
            if any_lane(flips):
                self.set_alive(index, alive ^ flips)
