"""Types that need only a record, and a bucket that keeps its tags and refuses to be deleted while it holds objects."""

from ministack.services import s3
from ministack.services.cloudformation import provisioners

from . import resource_groups
from .support import AwsError, arn, handlers_of, replaces, resource_type, tag_map

documents = {}


def create_document(props, generated_name):
    name = props.get("Name", generated_name)
    if name in documents:
        raise AwsError("DocumentAlreadyExists", f"Document with same name {name} already exists")
    return update_document(name, {}, props)


def update_document(name, old, new):
    documents[name] = new["Content"]
    return name, {}


def _record(name, name_property, service, arn_prefix):
    def create(props, generated_name):
        physical_id = props.get(name_property, generated_name)
        return physical_id, {"Arn": arn(service, arn_prefix + physical_id)}

    resource_type(name, create=create, delete=lambda physical_id: None)


def install():
    resource_type("AWS::SSM::Document", create=create_document, update=update_document, delete=documents.pop)
    _record("AWS::CloudWatch::CompositeAlarm", "AlarmName", "cloudwatch", "alarm:")
    _record("AWS::EC2::EIPAssociation", "AllocationId", "ec2", "elastic-ip/")
    resource_groups.install()

    @replaces(provisioners, "_cw_metric_alarm_record")
    def alarm_record(original, name, props):
        """No alarm is ever evaluated, so one on an expression is recorded under its first metric."""
        metrics = [query["MetricStat"]["Metric"] for query in props.get("Metrics", []) if "MetricStat" in query]
        return original(name, {**props, **metrics[0], "Metrics": None} if metrics else props)

    def with_tags(result, props):
        s3._bucket_tags[result[0]] = tag_map(props.get("Tags"))
        return result

    @replaces(handlers_of("AWS::S3::Bucket"), "create")
    def create_bucket(original, logical_id, props, stack_name):
        return with_tags(original(logical_id, props, stack_name), props)

    @replaces(handlers_of("AWS::S3::Bucket"), "update")
    def update_bucket(original, name, old, new, *rest):
        return with_tags(original(name, old, new, *rest), new)

    @replaces(handlers_of("AWS::S3::Bucket"), "delete")
    def delete_bucket(original, name, props):
        if name in s3._buckets and (s3._buckets[name]["objects"] or s3._bucket_has_versions(name)):
            raise AwsError("BucketNotEmpty", "The bucket you tried to delete is not empty")
        original(name, props)
