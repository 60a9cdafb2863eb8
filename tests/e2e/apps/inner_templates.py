"""Run by pcluster's own Python: prints the templates that it would deploy for the config in a file."""

import json
import sys
from pathlib import Path

import boto3
import yaml
from pcluster.aws.cfn import CfnClient
from pcluster.config.common import AllValidatorsSuppressor
from pcluster.models.cluster import Cluster

name, config, destination = sys.argv[1:]
CfnClient.create_stack_from_url = lambda *args, **kwargs: {"StackId": "not created"}
cluster = Cluster(name, Path(config).read_text())
cluster.create(validator_suppressors={AllValidatorsSuppressor()})

bucket = boto3.resource("s3").Bucket(cluster.bucket.name)
nested = bucket.objects.filter(Prefix=f"{cluster.s3_artifacts_dir}/assets/")
templates = [cluster.template_body, *(yaml.safe_load(item.get()["Body"]) for item in nested)]
Path(destination).write_text(json.dumps(templates, default=str))
