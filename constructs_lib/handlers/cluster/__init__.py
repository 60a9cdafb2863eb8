"""The handler of ``Custom::ParallelCluster``.

An event starts one execution of the provider's state machine, which calls ``index.handler`` until it has answered.
Each call looks at the world, does the next thing and raises ``Wait``, so any call may die and be run again.
"""
