from tests.rig.slurm import slurm as slurm
