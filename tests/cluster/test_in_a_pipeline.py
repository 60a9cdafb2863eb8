import json

from aws_cdk import App

from tests.docs.test_examples import ROOT, run


def test_one_stage_goes_to_two_accounts_with_a_custom_qualifier_and_no_lookup(tmp_path):
    app = App(outdir=str(tmp_path))
    run(ROOT / "docs" / "pipelines.md", {"app": app, "__name__": "example"})
    app.synth()

    assert not any("missing" in json.loads(file.read_text()) for file in tmp_path.rglob("manifest.json"))
    for stage, own, other in (("Staging", "2" * 12, "3" * 12), ("Production", "3" * 12, "2" * 12)):
        (file,) = tmp_path.glob(f"assembly-{stage}/*Cluster*.template.json")
        template = file.read_text()
        assert f"cdk-hpc-assets-{own}-us-east-1" in template
        assert other not in template
        assert "hnb659fds" not in template
