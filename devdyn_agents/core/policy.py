"""The base class of evolvable policies, and their file format."""

import copy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from devdyn_agents.core.action_spec import MotorLayout
from devdyn_agents.core.env_spec import (
    EnvSpec,
    decode_sensors,
    describe_env,
    encode_layout,
    encode_sensors,
)
from devdyn_agents.core.snapshot import NetworkSnapshot
from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.common.registry import Registry
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.common.settings import Settings
from devdyn_envs.core.hooks import build_missing_init_error, check_hooks
from devdyn_envs.fingerprinting.versions import compute_code_version

type EnvSource = str | gym.Env | VectorEnv | SensorLayout | EnvSpec | None

POLICY_FORMAT = FileFormat("policy", version=1, max_bytes=64 << 20)
OPTIONAL_HOOKS = "prepare", "reset", "mark", "measures", "snapshot", "Arguments", "genes"
controllers: Registry[type[Policy]] = Registry("controller")


@dataclass(frozen=True)
class TrainingEnvSpec:
    """The id, arguments and wrappers of the env that a policy was evolved in."""

    env_id: str
    env_args: dict[str, Any] = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)
    """The names of any wrappers or subclass, which loading cannot reconstruct."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """The numeric configuration of another library's env, such as CartPole's ``gravity``."""


class _Uninitialised:
    """A descriptor that raises if its attribute is read before ``Policy.__init__`` assigns it."""

    def __get__(self, policy: Policy | None, cls: type) -> Any:
        if policy is None:
            return self
        raise build_missing_init_error(cls, "env, genome, **arguments")


class Policy:
    """A controller with one genome, whose genes lie in [-1, 1].

    For a controller in plain Python, subclass this: set ``genes``, implement ``act`` from
    ``self.genome``, and implement ``reset`` if it has state.

    Args:
        env: An env, a vector env, an env id or a ``SensorLayout``. Defaults to the T maze's specs.
            Evolution rebuilds the policy for its env.
        genome: Genes with shape ``(genes,)``. Defaults to zeros.
        **arguments: The fields of the class's ``Arguments``.

    Raises:
        DevDynError: If ``env``, ``genome``, an argument or a hook is invalid.
    """

    Arguments: ClassVar[type[Settings]] = Settings
    task_defaults: ClassVar[dict[str, dict[str, Any]]] = {}
    """Arguments by env id, which override the defaults of ``Arguments`` on that task."""
    version: ClassVar[int] = 1
    """Increment this when behaviour changes, so that older runs cannot be resumed."""
    genes: int = 0
    genome: np.ndarray
    """The genes, with shape ``(genes,)``."""
    motors: MotorLayout
    """The env's actions."""
    sensors = cast(SensorLayout, _Uninitialised())
    """The env's observations."""
    settings = cast(Any, _Uninitialised())
    """The validated ``Arguments``."""
    origin = cast(TrainingEnvSpec | None, _Uninitialised())

    def __init__(
        self, env: EnvSource = None, genome: ArrayLike | None = None, **arguments: Any
    ) -> None:
        self.check_class()
        self.sensors, self.motors, env_id = describe_env(env)
        self.explicit_arguments = arguments
        defaults = self.task_defaults.get(env_id or "", {})
        self.settings = self.Arguments.parse(self.name, defaults | arguments)
        self.origin = None
        self.prepare()
        self.genome = self.validate_genomes(np.zeros(self.genes) if genome is None else genome, 1)

    @classmethod
    def check_class(cls) -> None:
        """Raise a ``PluginError`` if a hook is missing, misspelt or has a wrong signature."""
        check_hooks(cls, Policy, ["act"], OPTIONAL_HOOKS)

    def prepare(self) -> None:
        """Set ``genes`` and any other attribute derived from ``sensors`` and ``settings``."""

    def reset(self, seed: int | None = None) -> None:
        """Start a new episode.

        Args:
            seed: Seeds the policy's random number generator, if it has one.
        """

    def act(self, observation: Any) -> np.ndarray:
        """Advance the policy by one step.

        Args:
            observation: Sensor readings with shape ``(sensors.count,)``.

        Returns:
            An action in the env's action space.
        """
        raise PluginError(f"{type(self).__name__} must define act(observation).")

    def mark(self) -> None:
        """Record the baseline against which ``measures`` counts changed synapses."""

    def measures(self) -> tuple[float, float]:
        """Return the structural metrics of the current episode.

        Returns:
            The structure term f_c, and the fraction of synapses changed since ``mark``.
        """
        return 1.0, 0.0

    def snapshot(self) -> NetworkSnapshot | None:
        """Return the current state of the network, or None if the policy has no network."""
        return None

    @property
    def name(self) -> str:
        """The registered name of the controller, or its class name."""
        return controllers.get_name(type(self)) or type(self).__name__

    @property
    def mirrored(self) -> bool:
        """Whether the sensors and motors are declared left-right symmetric."""
        return self.sensors.mirrored and self.motors == MotorLayout()

    def compute_code_version(self, attributes: dict[str, Any] | None = None) -> str:
        return compute_code_version(self, attributes=attributes)

    def validate_genomes(self, genomes: ArrayLike, rank: int) -> np.ndarray:
        """Validate one genome or a batch.

        Args:
            genomes: Genes in [-1, 1], whose last axis has length ``genes``.
            rank: The expected number of axes: 1 for a genome, 2 for a batch.

        Returns:
            A read-only, contiguous float32 copy.

        Raises:
            DevDynError: If the shape, the dtype or a value is invalid.
        """
        try:
            array = np.asarray(genomes)
        except ValueError:
            raise DevDynError(
                f"A genome for {self.name} must be {self.genes} numbers, got a ragged array."
            ) from None
        if array.dtype.kind not in "fiu" or array.shape[-1:] != (self.genes,) or array.ndim != rank:
            raise DevDynError(
                f"A genome for {self.name} with {self.sensors} must be {self.genes} numbers, "
                f"got shape {array.shape} and dtype {array.dtype}."
            )
        if not (np.abs(array) <= 1).all():
            raise DevDynError(f"Genes must lie in [-1, 1], got {array[~(abs(array) <= 1)][0]}.")
        validated = array.astype(np.float32, order="C")
        validated.flags.writeable = False
        return validated

    def with_genome(self, genome: ArrayLike) -> Self:
        """Return a copy of this policy with another genome.

        Args:
            genome: Genes in [-1, 1], with shape ``(genes,)``.

        Raises:
            DevDynError: If ``genome`` is invalid.
        """
        clone = copy.deepcopy(self)
        clone.genome, clone.origin = self.validate_genomes(genome, 1), None
        return clone

    def save(self, path: str | Path) -> None:
        """Write the policy to a file that ``devdyn_agents.load`` reads.

        Args:
            path: The output ``.npz`` file.
        """
        header = {
            "controller": self.name,
            "arguments": self.settings.as_dict(),
            "sensors": encode_sensors(self.sensors),
            "motors": encode_layout(self.motors),
            "origin": self.origin and asdict(self.origin),
        }
        POLICY_FORMAT.write_archive(expand_path(path), header, {"genome": self.genome})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a policy of this class, which need not be registered.

        Args:
            path: A policy file or a run's output directory.

        Returns:
            The saved policy.

        Raises:
            DevDynError: If the file is invalid or contains a controller of another class.
        """
        policy = load(path, cls)
        if not isinstance(policy, cls):
            raise DevDynError(
                f"{path} contains a {policy.name} controller, expected {cls.__name__}."
            )
        return policy

    def __repr__(self) -> str:
        return f"<{self.name} with {self.genes} genes, for {self.sensors}>"


def load(path: str | Path, cls: type[Policy] | None = None) -> Policy:
    """Read a saved policy. No code in the file is executed.

    Args:
        path: A policy file, or a run's output directory, for its champion.
        cls: An unregistered class to use if the file names it.

    Returns:
        The policy, with its settings, genome and training env spec.

    Raises:
        DevDynError: If the file is missing or invalid, or names an unregistered controller.
    """
    path = expand_path(path)
    if path.is_dir():
        path /= "champion.npz"
    with POLICY_FORMAT.open_archive(path) as (header, arrays):
        name = header["controller"]
        if cls is None or name != cls.__name__:
            if name not in controllers:
                raise DevDynError(f"its controller {name!r} is unknown. Load that plugin first.")
            cls = controllers[name]
        motors = TypeAdapter(MotorLayout).validate_python(header["motors"])
        env_spec = EnvSpec(decode_sensors(header["sensors"]), motors)
        policy = cls(env_spec, arrays["genome"], **header["arguments"])
        policy.origin = TypeAdapter(TrainingEnvSpec | None).validate_python(header["origin"])
    return policy
