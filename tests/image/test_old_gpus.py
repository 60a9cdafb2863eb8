"""Each kind of image brings its driver to the cluster's rules."""

import re

from constructs_lib import ClusterImage, SlurmCluster, SlurmQueue
from tests.image.pipelines import new_pipeline
from tests.synth import new_network, synth_errors

SAME = {"os": "ubuntu2204", "pcluster_version": "3.16.1"}


def test_a_queue_is_refused_exactly_when_its_gpu_cannot_use_its_image():
    network = new_network()
    opened, proprietary = new_pipeline(network, "Open"), new_pipeline(network, "Old", driver="proprietary").image
    refused = {
        "pipeline": ("p3dn.24xlarge", None),
        "pinned": ("p3.2xlarge", opened.pinned("ami-11111111")),
        "official": ("g3s.xlarge", ClusterImage.official(**SAME)),
        "imported": ("g3.4xlarge", ClusterImage.from_ami("ami-22222222", driver="open", **SAME)),
        "kepler": ("p2.xlarge", proprietary),
        "blackwell": ("p6-b200.48xlarge", proprietary),
        "rdma": ("p4d.24xlarge", proprietary),
    }
    accepted = {
        "modern": ("g5.xlarge", None),
        "volta": ("p3.2xlarge", proprietary),
        "maxwell": ("g3.4xlarge", proprietary),
    }
    queues = [
        SlurmQueue(name=name, instance_types=[instance_type], max_count=1, image=image, efa=name == "rdma")
        for name, (instance_type, image) in (accepted | refused).items()
    ]
    SlurmCluster(network.node.scope, "Cluster", network=network, image=opened.image, queues=queues)

    messages = re.findall(r"error gpu-driver .*\n\s+(.*)", synth_errors(network))
    said = {
        name: message for message in messages for name in accepted | refused if re.search(f"queue '?{name}", message)
    }
    assert set(said) == set(refused)
    assert 'ImagePipeline(..., driver="proprietary")' in said["pipeline"] and "Kepler" in said["kepler"]
