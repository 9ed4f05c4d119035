"""The ``rule`` argument, for every controller that takes a plasticity rule."""

from typing import Annotated, Any

from pydantic import AfterValidator

from devdyn_agents.core.policy import Policy
from devdyn_agents.core.reward_sensor import RewardSensor, resolve_reward_sensor
from devdyn_agents.recurrent.plasticity_rules import rules
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.fingerprinting.versions import compute_code_version


def _validate_rule_name(name: str) -> str:
    rules[name]  # Raises DevDynError for an unregistered name.
    return name


RuleName = Annotated[str, AfterValidator(_validate_rule_name)]


def compute_rule_version(policy: Policy, attributes: dict[str, Any] | None) -> str:
    """Return the code version of ``policy`` with its rule and the rule's gene ranges."""
    rule = rules[policy.settings.rule]
    gene_ranges = [(name, *span[:2]) for name, span in rule.genes.items()]
    return f"{compute_code_version(policy, rule, attributes=attributes)} {gene_ranges}"


def resolve_modulation_sensor(policy: Policy) -> RewardSensor:
    """Return the reward sensor if the policy's rule takes ``modulation``, else one that reads 0."""
    rule_name = policy.settings.rule
    if "modulation" not in rules[rule_name].inputs:
        if policy.settings.reward_sensor is not None:
            raise DevDynError(
                f"reward_sensor must be None for rule={rule_name!r}, which takes no modulation, "
                f"got {policy.settings.reward_sensor}."
            )
        return RewardSensor()
    sensor = resolve_reward_sensor(policy)
    if policy.settings.reward_sensor is None:
        raise DevDynError(
            f"rule={rule_name!r} takes modulation, so {policy.name} needs a reward sensor, got "
            f"{policy.sensors}. Set the task's observe_reward or the controller's reward_sensor."
        )
    return sensor
