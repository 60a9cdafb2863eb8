"""Says when reserved instances stand unused, and before they go."""

from datetime import datetime

from aws_cdk import Aws
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

_NAMESPACE = "AWS/EC2CapacityReservations"
_HOUR = 3600
# AWS's documentation has both spellings.
_EXPIRY_EVENTS = ["Capacity Block Expiration Warning", "Capacity Block Reservation Expiration Warning"]


class ReservationAlerts(Construct):
    """The alarms and the event of one reservation.

    Attributes:
        unused_alarm: In alarm once a reserved instance has not run for three hours on end. For nodes that run
            with no job, see the ``IdleGpus`` alarm of ``ClusterMonitoring``.
        ending_alarm: In alarm for the last 24 hours before the end, if that is known.
        expiry_rule: For a Capacity Block, matches the warning that EC2 sends 40 minutes before its end.
    """

    def __init__(
        self, scope: Construct, id: str, *, label: str, reservation_id: str, end: datetime | None, capacity_block: bool
    ) -> None:
        super().__init__(scope, id)
        self._dimensions = [cloudwatch.CfnAlarm.DimensionProperty(name="CapacityReservationId", value=reservation_id)]
        self._topics: list[str] = []
        self.unused_alarm = cloudwatch.CfnAlarm(
            self,
            "Unused",
            alarm_description=f"Instances of {label} are billed and do not run. Use them or release them.",
            namespace=_NAMESPACE,
            metric_name="AvailableInstanceCount",
            dimensions=self._dimensions,
            # The least of each hour, so that replacing a node does not count.
            statistic="Minimum",
            period=_HOUR,
            evaluation_periods=3,
            comparison_operator="GreaterThanThreshold",
            threshold=0,
            treat_missing_data="notBreaching",
        )
        self.ending_alarm = self._ending_alarm(label, end) if end else None
        self.expiry_rule = None
        if capacity_block:
            pattern = {
                "source": ["aws.ec2"],
                "detail-type": _EXPIRY_EVENTS,
                "detail": {"capacity-reservation-id": [reservation_id]},
            }
            self.expiry_rule = events.CfnRule(self, "Expiry", event_pattern=pattern)

    def notify(self, topic: sns.ITopic) -> None:
        """Send every alarm and event to a topic."""
        if topic.topic_arn in self._topics:
            return
        self._topics.append(topic.topic_arn)
        for alarm in filter(None, (self.unused_alarm, self.ending_alarm)):
            alarm.alarm_actions = self._topics
        let_alarms_publish(topic)
        if self.expiry_rule:
            self.expiry_rule.targets = [
                events.CfnRule.TargetProperty(id=f"Topic{index}", arn=arn) for index, arn in enumerate(self._topics)
            ]
            # A topic's policy can put no condition on EventBridge.
            _let_publish(topic, "events", None)

    def _ending_alarm(self, label: str, end: datetime) -> cloudwatch.CfnAlarm:
        # An alarm on the clock, since a one-off schedule can be neither made nor rolled back once its time has passed.
        alarm = cloudwatch.CfnAlarm
        total = alarm.MetricProperty(
            namespace=_NAMESPACE, metric_name="TotalInstanceCount", dimensions=self._dimensions
        )
        last = int(end.timestamp())
        # EPOCH is in seconds. It has values even when the metric has none, so only an upper bound lets the alarm clear.
        is_last_day = f"IF(EPOCH(total) >= {last - 24 * _HOUR} AND EPOCH(total) < {last}, 1, 0)"
        return alarm(
            self,
            "Ending",
            alarm_description=f"{label} ends at {end:%Y-%m-%d %H:%M} UTC. Save the jobs' work by then.",
            metrics=[
                alarm.MetricDataQueryProperty(
                    id="total",
                    metric_stat=alarm.MetricStatProperty(metric=total, period=300, stat="Maximum"),
                    return_data=False,
                ),
                alarm.MetricDataQueryProperty(
                    id="ending", label="In its last day", expression=is_last_day, return_data=True
                ),
            ],
            evaluation_periods=1,
            comparison_operator="GreaterThanThreshold",
            threshold=0,
            treat_missing_data="notBreaching",
        )


def let_alarms_publish(topic: sns.ITopic) -> None:
    """Let this account's alarms publish to a topic, which they cannot once it has a policy that omits them."""
    _let_publish(topic, "cloudwatch", {"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}})


def _let_publish(topic: sns.ITopic, service: str, conditions: dict[str, object] | None) -> None:
    def statement(actions: list[str], resource: str) -> iam.PolicyStatement:
        principal = iam.ServicePrincipal(f"{service}.amazonaws.com")
        return iam.PolicyStatement(principals=[principal], actions=actions, resources=[resource], conditions=conditions)

    topic.add_to_resource_policy(statement(["sns:Publish"], topic.topic_arn))
    if topic.master_key:
        # Without the key the alarm changes state, and nobody is told.
        topic.master_key.add_to_resource_policy(statement(["kms:Decrypt", "kms:GenerateDataKey*"], "*"))
