"""A Ray cluster of two nodes on this machine, which speaks only to itself."""

import contextlib
import tempfile
from pathlib import Path

import huggingface_hub.constants
import pytest


@contextlib.contextmanager
def two_nodes():
    """Yields the module ray, connected. Each node has room for one worker that asks for two cores, and one task."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        # Without this file Ray asks the clouds' metadata servers where it is, even with its usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            "HF_HOME": huggingface_hub.constants.HF_HOME,
            "HOME": home,
            "TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray would still report that they are off. No client can send to this.
            "RAY_USAGE_STATS_REPORT_URL": "nowhere:",
            # Loopback. Otherwise Ray takes the address that has a route to a public name server.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        import ray
        from ray.cluster_utils import Cluster

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "ray was imported before its settings were made"
        cluster = Cluster()
        try:
            node = {"num_cpus": 3, "object_store_memory": 2**29, "node_ip_address": "127.0.0.1"}
            cluster.add_node(include_dashboard=False, **node)
            cluster.add_node(**node)
            patch.setenv("RAY_ADDRESS", cluster.address)
            ray.init(log_to_driver=False)
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield ray
        finally:
            ray.shutdown()
            cluster.shutdown()
