"""A pipeline's arguments, with their defaults filled in and their mistakes found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..config import instances, versions
from ..config.facts import Driver
from ..config.findings import Finding, error, warning
from ..config.tokens import is_unknown
from ..config.wording import did_you_mean, listed, shown
from ..support.choices import plain
from .cluster_image import ARCHITECTURES, NvidiaDriver, is_size, plain_architecture, plain_gib
from .parent_image import DLAMI_OSES, ParentImage

#: The free space that a build must start with.
NEEDED_GIB = 30
_DLAMI_GIB = 75
# Each sustains about 600 MB/s to EBS. The second is for a build that installs the driver, which needs a GPU.
_BUILDERS = {"x86_64": ("c6i.4xlarge", "g4dn.4xlarge"), "arm64": ("c7g.4xlarge", "g5g.4xlarge")}
# No small Arm type has both a GPU and local NVMe, so two share the job.
_GPU_TESTERS = {"x86_64": ["g4dn.xlarge"], "arm64": ["g5g.xlarge", "m6gd.large"]}
_CPU_TESTERS = {"x86_64": ["m6id.large"], "arm64": ["m6gd.large"]}
# An image may have ten workflows, and one of them builds it.
_MOST_TESTERS = 9

_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class BuildSettings:
    """What to build and on what. Every value is usable: a refused one has given way to a default."""

    os: str
    pcluster_version: str
    architecture: str
    driver: Driver
    parent: ParentImage
    installs_driver: bool
    root_volume_gib: int
    throughput_mibps: int
    build_instance_type: str
    test_instance_types: tuple[str, ...]
    chef_attributes: str

    @property
    def working_directory(self) -> str:
        """Where ``pcluster build-image`` of this version works."""
        return "/opt/parallelcluster/tmp" if versions.is_at_least(self.pcluster_version, "3.16") else "/tmp"


class Arguments:
    """Reads arguments one by one. What it refuses goes into ``findings``, and a default stands in for it."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []

    def refuse(self, name: str, value: object, fix: str) -> None:
        """Record an error under the rule ``image-<name>``."""
        self.findings.append(error(f"image-{name.replace('_', '-')}", f"{name} is {shown(value)}. {fix}"))

    def choice(self, name: str, value: Any, allowed: Sequence[Any]) -> Any:
        """The value if it is allowed, or else the first that is."""
        if value in allowed:
            return value
        hint = did_you_mean(value, allowed) if isinstance(value, str) else ""
        self.refuse(name, value, f"An image pipeline takes {listed(allowed)}.{hint}")
        return allowed[0]

    def number(self, name: str, value: Any, *, least: int, most: int, default: int) -> int:
        """A whole number within its bounds, and known at synth."""
        if value is None:
            return default
        if is_size(value) and least <= value <= most:
            return int(value)
        self.refuse(name, value, f"Give a whole number from {least} to {most}, or leave it out for {default}.")
        return default

    def instances_of(self, name: str, values: Any, kind: type[_T]) -> list[_T]:
        """Those of the values that are of this class."""
        found = _as_list(values)
        for value in found:
            if not isinstance(value, kind):
                self.refuse(name, value, f"Give a {kind.__name__}.")
        return [value for value in found if isinstance(value, kind)]

    def build_settings(
        self,
        *,
        os: Any,
        pcluster_version: Any,
        architecture: Any,
        driver: Any,
        parent: Any,
        root_volume_gib: Any,
        build_throughput_mibps: Any,
        build_instance_type: Any,
        test_instance_types: Any,
        chef_attributes: Any,
    ) -> BuildSettings:
        """The settings that these arguments of ``ImagePipeline`` stand for."""
        version = plain(pcluster_version)
        version_findings = versions.version_findings(version)
        self.findings += version_findings
        if any(finding.level == "error" for finding in version_findings):
            version = versions.NEWEST_VERSION
        architecture = self.choice("architecture", plain_architecture(architecture), ARCHITECTURES)
        driver = self.choice("driver", plain(driver), [each.value for each in NvidiaDriver])
        parent = self._parent(parent, driver)
        has_driver = driver == "open" if parent.has_driver is None else parent.has_driver
        installs_driver = driver != "none" and not has_driver
        default_testers = (_CPU_TESTERS if driver == "none" else _GPU_TESTERS)[architecture]
        testers = default_testers if test_instance_types is None else _as_list(test_instance_types)
        settings = BuildSettings(
            os=self.choice("os", plain(os), list(DLAMI_OSES)),
            pcluster_version=version,
            architecture=architecture,
            driver=driver,
            parent=parent,
            installs_driver=installs_driver,
            root_volume_gib=self.number(
                "root_volume_gib",
                plain_gib(root_volume_gib),
                least=_DLAMI_GIB if parent.kind == "dlami" else NEEDED_GIB,
                most=16_000,
                default=60 if parent.kind == "plain" else 120,
            ),
            throughput_mibps=self.number(
                "build_throughput_mibps", build_throughput_mibps, least=125, most=1000, default=625
            ),
            build_instance_type=self._type(build_instance_type or _BUILDERS[architecture][installs_driver]),
            test_instance_types=tuple(dict.fromkeys(map(self._type, testers))),
            chef_attributes=self._attributes(chef_attributes, driver if installs_driver else None),
        )
        self.findings += [*_machine_findings(settings), *_builder_findings(settings), *_tester_findings(settings)]
        return settings

    def _parent(self, value: object, driver: str) -> ParentImage:
        default = ParentImage.dlami() if driver == "open" else ParentImage.plain_os()
        parent = next(iter(self.instances_of("parent", value, ParentImage)), default)
        self.findings += parent.findings()
        if parent.kind == "dlami" and driver != "open":
            fix = "The DLAMI has the open driver, which a build cannot replace. Use parent=ParentImage.plain_os()."
            self.refuse("driver", driver, fix)
        elif parent.has_driver and driver == "none":
            self.refuse("driver", driver, "The parent has a driver. Say which: open or proprietary.")
        return parent

    def _type(self, value: object) -> str:
        self.findings += instances.instance_type_findings(plain(value))
        return str(plain(value))

    def _attributes(self, given: object, installed_driver: str | None) -> str:
        """Ours and the user's, as the JSON that the handler merges into pcluster's own."""
        try:
            text = json.dumps({} if given is None else given, allow_nan=False)
            attributes = json.loads(text)
            cluster = attributes.setdefault("cluster", {})
            cluster.setdefault("dcv", {}).setdefault("install_enabled", False)
            nvidia = cluster.get("nvidia", {})
            decides_driver = {"enabled", "kernel_open"} & nvidia.keys()
        except (AttributeError, TypeError, ValueError):
            self.refuse("chef_attributes", given, 'Give plain data such as {"cluster": {"dcv": {...}}}.')
            return "{}"
        if is_unknown(text) or "{{" in text:
            self.refuse("chef_attributes", given, "It holds a token or '{{', which a build would expand. Remove it.")
        if decides_driver:
            self.refuse("chef_attributes", given, "Choose the NVIDIA driver with driver=, so that synth can check it.")
        if installed_driver:
            cluster["nvidia"] = {**nvidia, "enabled": "yes", "kernel_open": str(installed_driver == "open").lower()}
        return json.dumps(attributes, sort_keys=True)


def _as_list(values: object) -> list[Any]:
    if values is None:
        return []
    return list(values) if isinstance(values, Sequence) and not isinstance(values, str | Mapping) else [values]


def _machine_findings(settings: BuildSettings) -> Iterator[Finding]:
    for name in dict.fromkeys([settings.build_instance_type, *settings.test_instance_types]):
        info = instances.lookup(name)
        if info and info.architecture != settings.architecture:
            yield error(
                "image-architecture",
                f"{name} is {info.architecture}, and the pipeline builds {settings.architecture}. "
                "Choose another type, or set architecture.",
            )


def _builder_findings(settings: BuildSettings) -> Iterator[Finding]:
    builder = instances.lookup(settings.build_instance_type)
    if not builder:
        return
    without_gpu, with_gpu = _BUILDERS[settings.architecture]
    if settings.installs_driver and not builder.gpu_name:
        yield error(
            "image-builder-gpu",
            f"This build installs the NVIDIA driver, and {builder.name} has no GPU. Use a type such as {with_gpu}.",
        )
    if 0 < builder.ebs_maximum_mbps < 0.9 * settings.throughput_mibps:
        yield warning(
            "image-builder-slow",
            f"{builder.name} moves at most {builder.ebs_maximum_mbps} MB/s to a volume that is paid for "
            f"{settings.throughput_mibps}. Use a type such as {with_gpu if settings.installs_driver else without_gpu}, "
            "or lower build_throughput_mibps.",
        )


def _tester_findings(settings: BuildSettings) -> Iterator[Finding]:
    testers = settings.test_instance_types
    (example,) = _CPU_TESTERS[settings.architecture]
    if not 1 <= len(testers) <= _MOST_TESTERS:
        yield error(
            "image-test-instance-types",
            f"test_instance_types has {len(testers)} types. Give 1 to {_MOST_TESTERS}, such as {example}.",
        )
    elif testers == (settings.build_instance_type,):
        yield warning(
            "image-test-weak",
            f"The image is tested only on {shown(testers[0])}, which built it, so what ties it to that type will "
            f"not show. Add a type such as {example}.",
        )
    elif all(info and not info.local_nvme_gib for info in map(instances.lookup, testers)):
        yield warning(
            "image-test-weak",
            f"No test type ({listed(testers, 'and')}) has local NVMe, which renames a node's network interface. "
            f"Add a type such as {example}.",
        )
