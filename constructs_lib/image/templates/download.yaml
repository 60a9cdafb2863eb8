name: $name
schemaVersion: 1.0
phases:
  - name: build
    steps:
      - name: Download
        action: S3Download
        onFailure: Abort
        inputs:
          - source: $source
            destination: $destination
      - name: Run
        action: ExecuteBash
        onFailure: Abort
        timeoutSeconds: $timeout_seconds
        inputs:
          commands:
            - |
              $script
