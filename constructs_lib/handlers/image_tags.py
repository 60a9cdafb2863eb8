"""The tags on AMIs by which pipelines and clusters know them. Deployed AMIs hold them, so none may change."""

OWNER_TAG = "pcluster-cdk:pipeline"
KIND_TAG = "pcluster-cdk:build"
# Present for as long as the AMI has a claim: this key, a colon and the name of a cluster's bucket.
IN_USE_TAG = "pcluster-cdk:in-use"
