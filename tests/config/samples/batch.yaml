Image:
  Os: alinux2023
HeadNode:
  InstanceType: c6i.xlarge
  Networking:
    SubnetId: subnet-0000000a
  Imds:
    Secured: false
Scheduling:
  Scheduler: awsbatch
  AwsBatchQueues:
    - Name: jobs
      Networking:
        SubnetIds: [subnet-0000000a]
      ComputeResources:
        - Name: all
          InstanceTypes: [optimal]
          MaxvCpus: 8
