- id: pcluster-cdk-check
  name: pcluster-cdk check
  description: Finds the mistakes in AWS ParallelCluster config files.
  entry: pcluster-cdk check
  language: python
  # Nothing marks a file as a cluster config, so set `files` to where yours are.
  files: (^|/)[^/]*cluster[^/]*\.ya?ml$
  require_serial: true
