"""`python -m tests.snapshots` refreshes the snapshots and the README's picture."""

from tests.snapshots.files import ROOT, stale, wanted

texts = wanted()
for path in stale(texts):
    if path in texts:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(texts[path], encoding="utf-8")
    else:
        path.unlink()
    print(f"{'Wrote' if path in texts else 'Removed'} {path.relative_to(ROOT)}")
