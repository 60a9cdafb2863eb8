from collections.abc import Sequence

import pytest
from aws_cdk import CfnParameter, Fn, Size, Stack
from aws_cdk import aws_iam as iam

from constructs_lib.support.arguments import require_types
from constructs_lib.support.numbers import as_gib


def test_one_of_cdks_interfaces_takes_a_construct_and_not_its_arn():
    arn = "arn:aws:iam::111122223333:role/nodes"
    require_types("Owner", role=(iam.Role.from_role_arn(Stack(), "Role", arn), iam.IRole), other=(None, iam.IRole))
    with pytest.raises(TypeError, match=rf"\[Owner\] role is '{arn}'. Give an iam.IRole, such as .*from_role_arn"):
        require_types("Owner", role=(arn, iam.IRole))


def test_only_a_required_argument_may_not_be_none():
    with pytest.raises(TypeError, match=r"^\[Owner\] role is [^.]*\. Give an iam.IRole[^;]*\)\.$"):
        require_types("Owner", required=["role"], role=(None, iam.IRole), names=(None, Sequence))


def test_a_list_may_hold_tokens_but_not_be_one():
    token = CfnParameter(Stack(), "Names", type="CommaDelimitedList").value_as_list
    require_types("Owner", names=([Fn.select(0, token)], Sequence))
    for names in (token, ["first", *token]):
        with pytest.raises(TypeError, match="names is a list token"):
            require_types("Owner", names=(names, Sequence))


def test_a_size_is_never_rounded_into_a_valid_one():
    assert list(map(as_gib, [Size.tebibytes(2), Size.mebibytes(1536), "1200", 7])) == [2048, 1.5, 1200, 7]
