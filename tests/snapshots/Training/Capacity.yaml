Resources:
  GpusPlacementGroupuse1az6D127ADFB:
    Type: AWS::EC2::PlacementGroup
    Properties:
      Strategy: cluster
  Gpus5EC48D8E:
    Type: AWS::EC2::CapacityReservation
    Properties:
      AvailabilityZoneId: use1-az6
      EndDateType: unlimited
      InstanceCount: 4
      InstanceMatchCriteria: targeted
      InstancePlatform: Linux/UNIX
      InstanceType: p4de.24xlarge
      PlacementGroupArn: {'Fn::Join': ['', ['arn:', {Ref: 'AWS::Partition'}, ':ec2:', {Ref: 'AWS::Region'}, ':', {Ref: 'AWS::AccountId'}, ':placement-group/', {Ref: GpusPlacementGroupuse1az6D127ADFB}]]}
    UpdateReplacePolicy: Delete
    DeletionPolicy: Delete
  GpusAlertsUnusedC4830135:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Instances of Training/Capacity/Gpus are billed and do not run. Use them or release them.
      ComparisonOperator: GreaterThanThreshold
      Dimensions:
      - Name: CapacityReservationId
        Value: {Ref: Gpus5EC48D8E}
      EvaluationPeriods: 3
      MetricName: AvailableInstanceCount
      Namespace: AWS/EC2CapacityReservations
      Period: 3600
      Statistic: Minimum
      Threshold: 0
      TreatMissingData: notBreaching
Outputs:
  PublishOutputRefGpus5EC48D8E1A2262EA:
    Value: {Ref: Gpus5EC48D8E}
  PublishOutputRefGpusPlacementGroupuse1az6D127ADFBC047EB16:
    Value: {Ref: GpusPlacementGroupuse1az6D127ADFB}
