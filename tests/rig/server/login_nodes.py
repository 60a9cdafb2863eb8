"""Login pools. An Auto Scaling group's nodes are healthy targets of its load balancer at once, and nothing more."""

from ministack.services import alb, tagging

from .support import handlers_of, new_id, replaces


def _register(props, count):
    for target_group in props.get("TargetGroupARNs", []):
        if target_group in alb._tgs:
            targets = alb._targets[target_group][:count]
            alb._targets[target_group] = targets + [{"Id": new_id("i")} for _ in range(count - len(targets))]


def install():
    tagging._COLLECTORS["elasticloadbalancing"] = lambda: ((arn, alb._tags.get(arn, [])) for arn in alb._lbs)
    groups = handlers_of("AWS::AutoScaling::AutoScalingGroup")

    @replaces(groups, "create")
    def create(original, logical_id, props, stack_name):
        result = original(logical_id, props, stack_name)
        _register(props, int(props.get("DesiredCapacity", 0)))
        return result

    @replaces(groups, "update")
    def update(original, name, old, new, *rest):
        result = original(name, old, new, *rest)
        _register(new, int(new.get("DesiredCapacity", 0)))
        return result

    @replaces(groups, "delete")
    def delete(original, name, props):
        original(name, props)
        _register(props, 0)
