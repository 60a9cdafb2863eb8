from aws_cdk import Stack
from aws_cdk import aws_kms as kms

from constructs_lib.support.policies import key_resource


def test_a_policy_names_the_key_behind_an_alias_where_that_is_known():
    stack = Stack()
    key = kms.Key(stack, "Key")
    alias, imported = key.add_alias("mine"), kms.Alias.from_alias_name(stack, "Imported", "alias/theirs")
    named = stack.resolve([key_resource(each) for each in (key, alias, imported)])
    assert named == stack.resolve([key.key_arn, key.key_arn, imported.key_arn])
