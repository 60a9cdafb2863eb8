name: test-on-another-type
description: Boots the new image on another instance type and runs its tests.
schemaVersion: 1.0
steps:
  - name: Launch
    action: LaunchInstance
    onFailure: Abort
    inputs:
      waitFor: ssmAgent
      instanceTypesOverride:
        - $instance_type
  - name: Test
    action: ExecuteComponents
    onFailure: Abort
    inputs:
      instanceId.$$: $$.stepOutputs.Launch.instanceId
  - name: Terminate
    action: TerminateInstance
    onFailure: Continue
    inputs:
      instanceId.$$: $$.stepOutputs.Launch.instanceId
