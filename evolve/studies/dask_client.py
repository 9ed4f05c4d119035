"""Connecting to a Dask scheduler."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from devdyn_envs.common.errors import DevDynError, WorkerError, collapse_whitespace

CONNECT_TIMEOUT = 10
RETRY_SETTING, MIN_RETRIES = "distributed.comm.retry.count", 3


def count_worker_threads(client: Any) -> int:
    """Return the cluster's thread count, or 0 while ``client`` is reconnecting."""
    try:
        return sum(client.nthreads().values())
    except OSError:
        if client.status == "closed":
            raise
        return 0


@contextmanager
def open_dask_client(scheduler: Any) -> Iterator[Any]:
    """Yield a client for an address, a cluster or a client. The caller's objects stay open."""
    try:
        import dask
        from distributed import Client, Security
        from distributed.deploy import Cluster
    except ImportError:
        raise WorkerError(f"scheduler={scheduler!r} needs Dask: pip install distributed") from None
    if isinstance(scheduler, Client | Cluster):
        status = getattr(scheduler.status, "name", scheduler.status)
        if scheduler.asynchronous or status != "running":
            raise DevDynError(
                f"scheduler must be a running, synchronous {type(scheduler).__name__}, got "
                f"status={status!r} and asynchronous={scheduler.asynchronous}."
            )
    # With an empty address, Dask would start a local cluster.
    elif not (isinstance(scheduler, str) and scheduler.strip()):
        raise DevDynError(
            "scheduler must be an address, a Dask client or cluster, or an Executor, "
            f"got {scheduler!r}."
        )
    elif scheduler.startswith("tls://"):
        credentials = Security().get_tls_config_for_role("client")
        if not (credentials["ca_file"] and credentials["cert"]):
            raise DevDynError(
                f"scheduler={scheduler!r} needs TLS credentials. Set "
                "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT "
                "and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY, or pass a Dask client or cluster."
            )
    with ExitStack() as cleanup:
        # Without retries, a result that is lost with its connection leaves its future pending.
        retry_count = max(dask.config.get(RETRY_SETTING), MIN_RETRIES)
        cleanup.enter_context(dask.config.set({RETRY_SETTING: retry_count}))
        client = scheduler
        if not isinstance(scheduler, Client):
            try:
                client = Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                cause = collapse_whitespace(error)
                raise WorkerError(f"No Dask scheduler responds at {scheduler}: {cause}") from None
            cleanup.callback(client.close)
        yield client
