"""Strong references to a network or storage that the user declares. ``cdk init`` makes weak ones the default."""

from aws_cdk import CfnResource, Reference, ReferenceStrength, Tokenization


def refer_strongly(*values: str | None) -> None:
    """Have other stacks import the resources behind these ids, which then cannot go or be replaced while in use."""
    # By the token and not the construct, since an imported construct may stand for a resource of this app.
    for value in filter(None, values):
        for token in Tokenization.reverse_string(value).tokens:
            if isinstance(token, Reference) and isinstance(token.target, CfnResource):
                token.target.apply_cross_stack_reference_strength(ReferenceStrength.STRONG)
