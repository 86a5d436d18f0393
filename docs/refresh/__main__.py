import sys

from askdx.errata.plots import write_plots
from docs.refresh import DERIVATIONS, ROOT, SEED
from docs.refresh.pages import pages, refreshed
from docs.refresh.quotes import LostAnchor

lost = []
for page in pages():
    old = page.read_text(encoding="utf-8")
    try:
        new = refreshed(old)
    except LostAnchor as error:
        lost.append(f"{page.relative_to(ROOT)}: {error}")
        continue
    if new != old:
        page.write_text(new, encoding="utf-8", newline="\n")
        print(f"Rewrote {page.relative_to(ROOT)}")
write_plots(DERIVATIONS, SEED)
sys.exit("\n".join(lost) or None)
