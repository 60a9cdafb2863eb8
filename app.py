"""The reference deployments. Each is a stage, so that ``cdk deploy --all`` starts no bill: name the one you mean."""

from aws_cdk import App

from stacks.playground import Playground
from stacks.training import Training

app = App()
Training(app, "Training")
Playground(app, "Playground")
app.synth()
