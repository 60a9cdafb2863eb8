"""A real MySQL, set up from a template, and a real slurmdbd, inside the rig's Slurm."""

import random
import string

from tests.rig.slurm import unavailable
from tests.rig.toolchain import CACHE
from tests.synth import only

PROGRAMS = CACHE / "slurmdbd"
CONFIG = "/opt/slurm/etc/slurmdbd.conf"
# What AWS lists for Aurora MySQL 3's master user, as far as it concerns schemas. It has no SUPER.
_MASTER_GRANTS = (
    "ALTER, ALTER ROUTINE, CREATE, CREATE ROUTINE, CREATE TEMPORARY TABLES, CREATE VIEW, DELETE, DROP, EVENT, EXECUTE, "
    "INDEX, INSERT, LOCK TABLES, PROCESS, REFERENCES, SELECT, SHOW DATABASES, SHOW VIEW, TRIGGER, UPDATE"
)
_MYSQLD = (
    "/opt/conda/bin/mysqld --no-defaults --user=root --basedir=/opt/conda --datadir=/run/mysql --socket=/run/mysql.sock"
    " --skip-log-bin --innodb-use-native-aio=OFF --performance-schema=OFF --log-error=/run/slurm/mysql.log"
)
# As with pcluster's unit, which is of type simple, a restart succeeds whatever becomes of the daemon.
_SYSTEMCTL = """#!/bin/bash
[[ $* == "restart slurmdbd" ]] || exit 0
[[ ! -f /run/dbd.pid ]] || kill -KILL "$(</run/dbd.pid)" 2>/dev/null
flock /run/dbd.lock true
exec 9>/run/dbd.lock
flock 9
SLURM_CONF=/opt/slurm/etc/slurm.conf /opt/conda/bin/slurmdbd -D </dev/null &>>/run/slurm/slurmdbd.log &
echo $! >/run/dbd.pid
"""
# What pcluster writes, in its two files. bob stands for the user slurm, and this build of slurmdbd lacks munge.
_SETTINGS = """AuthType=auth/none
DbdPort=6819
SlurmUser=bob
StorageType=accounting_storage/mysql
include slurm_parallelcluster_slurmdbd.conf
"""
_MANAGED_SETTINGS = """DbdHost=head
StorageHost=127.0.0.2
StoragePort={port}
StorageLoc={schema}
StorageUser={user}
StoragePass={password}
"""
_FOR_THIS_BUILD = "PluginDir=/opt/conda/lib/slurm\nPidFile=/run/dbd.own\n"


def _a_password(generator):
    """One that the secret may generate, with all the punctuation that it allows."""
    signs = "" if generator.get("ExcludePunctuation") else string.punctuation
    drawn = [*signs, *random.Random(0).choices(string.ascii_letters + string.digits, k=100)]
    allowed = [each for each in drawn if each not in generator.get("ExcludeCharacters", "")]
    return "".join(allowed[: generator["PasswordLength"]])


def new_certificate(slurm, name, signer=None):
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /run/{name}.key"
    signed = f"-CA /run/{signer}.pem -CAkey /run/{signer}.key" if signer else ""
    return slurm.run(f"openssl req -x509 -subj /CN={name} {key} {signed} | tee /run/{name}.pem").stdout


def start_mysql(slurm, template):
    """Start it with the template's parameters, user and password, and give the certificate of its authority."""
    if not (PROGRAMS / "bin" / "slurmdbd").exists():
        unavailable("slurmdbd and MySQL are not installed")
    if " 22.05." not in slurm.run("sinfo --version").stdout:
        unavailable("slurmdbd is of version 22.05, and Slurm is not")
    # slurmdbd's user may have no right to enter the checkout.
    slurm.run(["mount", "--mkdir", "--bind", "--read-only", PROGRAMS, "/opt/conda"])
    database = only(template, "AWS::RDS::DBCluster")["Properties"]
    parameters = only(template, "AWS::RDS::DBClusterParameterGroup")["Properties"]["Parameters"]
    user, password = database["MasterUsername"], _password_of(template)
    authority = new_certificate(slurm, "authority")
    new_certificate(slurm, "server", "authority")
    options = {
        **parameters,
        "port": database["Port"],
        "bind_address": "127.0.0.2",
        "mysqlx": "OFF",
        "ssl_cert": "/run/server.pem",
        "ssl_key": "/run/server.key",
    }
    slurm.run(f"{_MYSQLD} --initialize-insecure --auto-generate-certs=OFF", timeout=300)
    slurm.run(f"{_MYSQLD} {' '.join(f'--{key}={value}' for key, value in options.items())} </dev/null &>/dev/null &")
    slurm.wait_for(lambda: sql(slurm, "SELECT 1", check=False), seconds=120)
    literal = password.replace("\\", "\\\\").replace("'", "''")
    sql(slurm, f"CREATE USER {user} IDENTIFIED WITH mysql_native_password BY '{literal}'")
    sql(slurm, f"GRANT {_MASTER_GRANTS} ON *.* TO {user}")
    return authority


def start_slurmdbd(slurm, template, cluster_name):
    """Do what pcluster does in an update that turns accounting on."""
    database = only(template, "AWS::RDS::DBCluster")["Properties"]
    config = only(template, "Custom::ParallelCluster")["Properties"]["ClusterConfiguration"]
    settings = config["Scheduling"]["SlurmSettings"]
    managed = _MANAGED_SETTINGS.format(
        port=database["Port"],
        schema=cluster_name.replace("-", "_"),
        user=settings["Database"]["UserName"],
        password=_password_of(template),
    )
    slurm.write(CONFIG, _FOR_THIS_BUILD + _SETTINGS)
    slurm.write("/opt/slurm/etc/slurm_parallelcluster_slurmdbd.conf", managed)
    slurm.write("/usr/local/bin/systemctl", _SYSTEMCTL)
    slurm.run("cd /opt/slurm; chown bob: etc/*dbd.conf; chmod 600 etc/*dbd.conf; ln -sf /usr/bin/sacctmgr bin/")
    lines = [
        "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=head",
        *(f"{key}={value}" for setting in settings["CustomSlurmSettings"] for key, value in setting.items()),
    ]
    slurm.run("cat >>/etc/slurm/slurm.conf", stdin="\n".join(lines) + "\n")
    slurm.run("systemctl restart slurmdbd")
    wait_for_slurmdbd(slurm)
    # It ends the one that runs.
    slurm.run("slurmctld")
    slurm.wait_for(lambda: "storage/slurmdbd" in slurm.run("scontrol show config", check=False).stdout, seconds=120)


def wait_for_slurmdbd(slurm):
    slurm.wait_for(lambda: slurm.run("sacctmgr show clusters", check=False).returncode == 0, seconds=120)


def _password_of(template):
    return _a_password(only(template, "AWS::SecretsManager::Secret")["Properties"]["GenerateSecretString"])


def sql(slurm, statement, check=True):
    client = "/opt/conda/bin/mysql --no-defaults --socket=/run/mysql.sock --user=root --skip-column-names"
    return slurm.run(client, stdin=statement, check=check).stdout
