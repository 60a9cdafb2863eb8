import pytest
from aws_cdk import Stack
from aws_cdk import aws_iam as iam

from constructs_lib.support.arguments import require_types


def test_one_of_cdks_interfaces_takes_a_construct_and_not_its_arn():
    arn = "arn:aws:iam::111122223333:role/nodes"
    require_types("Owner", role=(iam.Role.from_role_arn(Stack(), "Role", arn), iam.IRole), other=(None, iam.IRole))
    with pytest.raises(TypeError, match=rf"\[Owner\] role is '{arn}'. Give an iam.IRole, such as .*from_role_arn"):
        require_types("Owner", role=(arn, iam.IRole))
