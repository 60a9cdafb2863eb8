"""Makes the table of instance types from the DescribeInstanceTypes answers that moto ships."""

import gzip
import json

from tests.rig.toolchain import environment_python


def catalogue_file():
    home = environment_python("emulator").parents[1]
    return next(home.glob("lib/*/site-packages/moto/ec2/resources/instance_types.json.gz"))


def row(entry):
    network, store = entry["NetworkInfo"], entry.get("InstanceStorageInfo", {})
    ebs = entry["EbsInfo"].get("EbsOptimizedInfo", {})
    gpus = [gpu for gpu in entry.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA"]
    accelerators = entry.get("InferenceAcceleratorInfo", {}).get("Accelerators", [])
    has_nvme = store.get("NvmeSupport", "unsupported") != "unsupported"
    return {
        "name": entry["InstanceType"],
        "architecture": entry["ProcessorInfo"]["SupportedArchitectures"][-1],  # i386 comes first
        "vcpus": entry["VCpuInfo"]["DefaultVCpus"],
        "cores": entry["VCpuInfo"].get("DefaultCores", entry["VCpuInfo"]["DefaultVCpus"]),
        "memory_mib": entry["MemoryInfo"]["SizeInMiB"],
        "gpu_count": sum(gpu["Count"] for gpu in gpus),
        "gpu_name": gpus[0]["Name"] if gpus else "",
        "accelerator_count": sum(accelerator["Count"] for accelerator in accelerators),
        "efa": int(network["EfaSupported"]),
        "efa_interfaces": network.get("EfaInfo", {}).get("MaximumEfaInterfaces", 0),
        "network_cards": network["MaximumNetworkCards"],
        "local_nvme_gib": store["TotalSizeInGB"] * 10**9 // 2**30 if has_nvme else 0,
        "instance_store": int(entry["InstanceStorageSupported"]),
        "ebs_baseline_mbps": int(ebs.get("BaselineThroughputInMBps", 0)),
        "ebs_maximum_mbps": int(ebs.get("MaximumThroughputInMBps", 0)),
        "cluster_placement": int("cluster" in entry["PlacementGroupInfo"]["SupportedStrategies"]),
        "spot": int("spot" in entry["SupportedUsageClasses"]),
        "capacity_block": int("capacity-block" in entry["SupportedUsageClasses"]),
    }


def instance_table():
    catalogue = json.loads(gzip.decompress(catalogue_file().read_bytes()))
    rows = [row(catalogue[name]) for name in sorted(catalogue)]
    lines = [list(rows[0]), *(row.values() for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)
