"""A stand-in for AWS's published pcluster layer."""

import io
import zipfile

from ministack.services import s3

from ..account import REGION
from .support import AwsError, handlers_of, replaces

BUCKET = f"{REGION}-aws-parallelcluster"


def publish(version, site_packages):
    """The layer only points at an installed pcluster, so a cold start has nothing to unzip or compile."""
    layer = io.BytesIO()
    with zipfile.ZipFile(layer, "w") as archive:
        path_file = f"import sys; sys.path.insert(1, {site_packages!r})\n"
        archive.writestr("python/lib/python3/site-packages/pcluster.pth", path_file)
    if BUCKET not in s3._buckets:
        s3._create_bucket(BUCKET, b"", {})
    key = f"parallelcluster/{version}/layers/aws-parallelcluster/lambda-layer.zip"
    s3._put_object(BUCKET, key, layer.getvalue(), {})


def install():
    @replaces(handlers_of("AWS::Lambda::LayerVersion"), "create")
    def create_layer(original, logical_id, props, stack_name):
        bucket, key = props["Content"]["S3Bucket"], props["Content"]["S3Key"]
        if s3._get_object_data(bucket, key) is None:
            raise AwsError("NoSuchKey", f"There is no s3://{bucket}/{key}. Was LocalAws given this pcluster version?")
        return original(logical_id, props, stack_name)
