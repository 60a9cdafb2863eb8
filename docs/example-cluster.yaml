Image:
  Os: ubuntu2204
HeadNode:
  InstanceType: m6i.xlarge
  Networking:
    SubnetId: ${SUBNET_ID}
  Ssh:
    AllowedIps: 10.0.0.0/16
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: gpu
      Networking:
        SubnetIds:
          - ${SUBNET_ID}
      ComputeResources:
        - Name: nodes
          InstanceType: g5.xlarge
          MaxCount: ${NODES}
