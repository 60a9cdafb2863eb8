name: $name
schemaVersion: 1.0
phases:
  - name: $phase
    steps:
      - name: Run
        action: ExecuteBash
        onFailure: Abort
        timeoutSeconds: $timeout_seconds
        inputs:
          commands:
            - |
              $script
