"""A stack's create or update, and its rollback, in the phases that CloudFormation has."""

import asyncio

from ministack.services.cloudformation import _exports, _stacks, handlers, provisioners, stacks

from .custom_resources import is_custom
from .stack_resources import RETAINING, StackResources, in_order

# Two things that AWS does not document. A test can ask for either answer; docs/testing.md describes them.
behaviour = {"retry_deletes_first": True, "failed_replacement_is_deleted": True}
RESTORED = ("_template", "_template_body", "_resolved_params", "_conditions", "Parameters", "Tags", "Outputs")


def failure_reason(verb, logical_ids):
    return f"The following resource(s) failed to {verb}: [{', '.join(logical_ids)}]. "


class Operation(StackResources):
    """Everything since the stack's last stable state. With rollback disabled, that spans several deploys."""

    def __init__(self, stack, previous):
        super().__init__(stack)
        self.previous = previous
        self.stable = dict(self.records)
        self.made = []  # new physical resources: deleted by a rollback
        self.superseded = []  # old physical resources: deleted by a success
        self.deferred_deletes = []
        self.changed = {}  # in place: sent back by a rollback
        self.retain_except_on_create = False

    async def deploy(self, template, parameters, *, verb, disable_rollback):
        ordered = in_order(template["Resources"], self.stack["_conditions"])
        done, reason = [], None
        for logical_id, needs in ordered.items():
            await asyncio.sleep(0)
            if self.stack.pop("_cancel_requested", False):
                reason = "User Initiated"
            else:
                reason = await self._apply(logical_id, needs, template, parameters, disable_rollback)
            if reason:
                break
            done.append(logical_id)
        reason = reason or self._publish_outputs(template, parameters)
        if not reason:
            self.stack.update(_template=template, _resolved_params=parameters)
            await self._finish(verb, removed=[record for name, record in self.records.items() if name not in ordered])
        elif disable_rollback:
            self._pause(verb, reason, template, done)
        else:
            await self.roll_back(reason)

    async def _apply(self, logical_id, needs, template, parameters, disable_rollback):
        """Bring one resource in line with the template. Return why the stack fails, if it does."""
        before = self.records.get(logical_id)
        verb = "update" if logical_id in self.stable else "create"
        try:
            wanted = self.plan(logical_id, needs, template, parameters)
            if before and disable_rollback and verb == "update":
                self._refuse_replacement(before, wanted)
        except ValueError as error:
            resource_type = template["Resources"][logical_id]["Type"]
            stacks._add_event(self.id, self.name, logical_id, resource_type, f"{verb.upper()}_FAILED", str(error))
            return failure_reason(verb, [logical_id])
        if before is None or before["ResourceStatus"] in ("CREATE_FAILED", "DELETE_FAILED"):
            succeeded = await self._create(before, wanted)
        elif before["_applied"] == wanted["_applied"]:
            self.records[logical_id] = before | {key: wanted[key] for key in ("_needs", "_policies")}
            succeeded = True
        else:
            succeeded = await self._update(before, wanted)
        return None if succeeded else failure_reason(verb, [logical_id])

    @staticmethod
    def _refuse_replacement(before, wanted):
        if provisioners._replacing_change(before["ResourceType"], before["_applied"], wanted["_applied"]):
            raise ValueError("Replacement type updates not supported on stack with disable-rollback.")

    async def _create(self, failed_before, wanted):
        if failed_before:
            if behaviour["retry_deletes_first"] and not await self.delete(failed_before):
                return False
            self.made = [record for record in self.made if record is not failed_before]
        self.records[wanted["LogicalResourceId"]] = wanted
        self.made.append(wanted)
        outcome = await self.create(wanted)
        leftover = failed_before and not behaviour["retry_deletes_first"]
        if leftover and failed_before["PhysicalResourceId"] != wanted["PhysicalResourceId"]:
            self.superseded.append(failed_before | {"_policies": {"UpdateReplacePolicy": "Delete"}})
        return not outcome.error

    async def _update(self, before, wanted):
        logical_id = before["LogicalResourceId"]
        outcome = await self.update(before, wanted)
        after = outcome.record
        replaced = after["PhysicalResourceId"] != before["PhysicalResourceId"]
        if outcome.error:
            self.records[logical_id] = before | {"ResourceStatus": "UPDATE_FAILED"}
            if replaced and behaviour["failed_replacement_is_deleted"]:
                self.made.append(after)
            elif hasattr(outcome.error, "physical_id") or after["ResourceType"] == "AWS::CloudFormation::Stack":
                self.changed[logical_id] = after | {"PhysicalResourceId": before["PhysicalResourceId"]}
            return False
        self.records[logical_id] = after
        self.deferred_deletes += outcome.deferred_deletes
        if replaced:
            self.made.append(after)
            self.superseded.append(before | {"_policies": after["_policies"]})
        elif logical_id in self.stable:
            self.changed[logical_id] = after
        return True

    def _publish_outputs(self, template, parameters):
        """Return why the stack fails, if it does."""
        try:
            outputs, exports = stacks._resolve_stack_outputs(
                template.get("Outputs", {}),
                self.stack["_conditions"],
                self.records,
                parameters,
                template.get("Mappings", {}),
                self.name,
                self.id,
            )
        except ValueError as error:
            return str(error)
        own = [name for name, export in _exports.items() if export["StackId"] == self.id]
        for name in own:
            if exports.get(name) != _exports[name] and (users := importers(name)):
                return (
                    f"Cannot {'update' if name in exports else 'delete'} export {name} as it is in use by {users[0]}."
                )
        for name in own:
            del _exports[name]
        _exports.update(exports)
        self.stack["Outputs"] = outputs
        return None

    async def _finish(self, verb, removed):
        if verb == "UPDATE":
            self.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")

            def keep(record):
                was_removed = self.records.get(record["LogicalResourceId"]) is record
                return record["_policies"]["DeletionPolicy" if was_removed else "UpdateReplacePolicy"] in RETAINING

            current = [(record["ResourceType"], record["PhysicalResourceId"]) for record in self.records.values()]
            abandoned = [
                record | {"_policies": {"UpdateReplacePolicy": "Delete"}}
                for record in self.made
                if record["ResourceStatus"] == "UPDATE_FAILED"
                if (record["ResourceType"], record["PhysicalResourceId"]) not in current
            ]
            await self.delete_all([*removed, *self.superseded, *abandoned], keep)
            for record in removed:
                self.records.pop(record["LogicalResourceId"], None)
            for function, args, kwargs in reversed(self.deferred_deletes):
                await self._run({"ResourceType": "", "LogicalResourceId": ""}, lambda: function(*args, **kwargs))  # noqa: B023
        self.set_status(f"{verb}_COMPLETE")

    def _pause(self, verb, reason, template, done):
        """Keep a template of what really exists, so that the retry's change set holds all that is left to do."""
        reached = {name: template["Resources"][name] for name in done}
        earlier = {
            name: old for name, old in self.stack["_template"].get("Resources", {}).items() if name in self.stable
        }
        self.stack["_template"] = {**template, "Resources": earlier | reached}
        self.stack["_failed_operation"] = {"is_update": self.previous is not None, "operation": self}
        self.set_status(f"{verb}_FAILED", reason)

    def _keeps_new(self, record):
        return record["_policies"]["DeletionPolicy"] == "Retain" and not self.retain_except_on_create

    async def roll_back(self, reason, skip=()):
        self.stack.pop("_failed_operation", None)
        if self.previous is None:
            self.set_status("ROLLBACK_IN_PROGRESS", reason)
            failed = await self.delete_all(self.records.values(), self._keeps_new)
            self.set_status(
                *(("ROLLBACK_FAILED", failure_reason("delete", failed)) if failed else ("ROLLBACK_COMPLETE",))
            )
            return
        self.set_status("UPDATE_ROLLBACK_IN_PROGRESS", reason)
        for logical_id, applied in list(self.changed.items()):
            if logical_id not in skip and not await self._send_back(applied, self.stable[logical_id]):
                self.stack["_rollback_failed"] = {logical_id: self}
                self.set_status("UPDATE_ROLLBACK_FAILED", failure_reason("update", [logical_id]))
                return
            del self.changed[logical_id]
        self.records.clear()
        self.records.update(self.stable)
        self.stack.update({key: self.previous[key] for key in RESTORED})
        self.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        await self.delete_all(self.made, self._keeps_new)
        self.set_status("UPDATE_ROLLBACK_COMPLETE")

    async def _send_back(self, applied, stable):
        outcome = await self.update(applied, stable)
        logical_id = stable["LogicalResourceId"]
        self.records[logical_id] = outcome.record
        if outcome.error:
            return False
        self.stable[logical_id] = outcome.record
        if is_custom(stable["ResourceType"]) and outcome.record["PhysicalResourceId"] != applied["PhysicalResourceId"]:
            self.made.append(applied)
        return True


def importers(export_name):
    live = {name: stack for name, stack in _stacks.items() if stack["StackStatus"] != "DELETE_COMPLETE"}
    return [name for name, stack in live.items() if export_name in handlers._imported_export_names(stack, name)]
