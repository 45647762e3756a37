"""Ray's fake cloud, whose nodes are processes of this machine, with a quota and a log of what it has started."""

from pathlib import Path

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE


class Cloud(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        folder = Path(self.provider_config["folder"])
        for _ in range(count):
            with self.lock:
                workers = len(self.non_terminated_nodes({})) - 1
                if workers >= int((folder / "quota").read_text()) or node_config.get("is_sold_out"):
                    raise NodeLaunchException("InsufficientInstanceCapacity", "The zone is full", None)
                with (folder / "started").open("a") as log:
                    log.write(tags[TAG_RAY_USER_NODE_TYPE] + "\n")
                found = node_config.get("has", resources)  # a machine may have what the config does not state
                super().create_node_with_resources_and_labels(node_config, tags, 1, found, labels)
