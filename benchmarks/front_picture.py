"""Draws the README's picture: the page of ``gaeor serve`` on generated leaves, in Chromium."""

import argparse
import queue
import shutil
import tempfile
import threading
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from gaeor_mm import apis
from gaeor_mm.scans.generated import generate_leaves

SIDE = 520
CULTIVARS = 12
SHOWN = "cultivar_05"
TURNS = (15, -30, 170)  # how each leaf lies, in degrees
PAPER = (246, 246, 242)


def draw_sheet(leaves: list[Path], out: Path) -> Path:
    sheet = Image.new("RGB", (len(TURNS) * SIDE, SIDE + 80), PAPER)
    for place, (path, degrees) in enumerate(zip(leaves, TURNS)):
        turned = Image.open(path).rotate(degrees, Image.Resampling.BICUBIC, fillcolor=PAPER)
        sheet.paste(turned, (place * SIDE, 40))
    sheet.save(out)
    return out


def photograph(address: str, sheet: Path, out: Path) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1400})
        page.goto(address)
        page.fill(".ask [name=plant]", "Row 3, plant 12")
        page.fill(".ask [name=claim]", SHOWN)
        page.set_input_files("[name=photos]", sheet)
        page.wait_for_selector(".comparison", timeout=300_000)
        page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        page.locator("#answers .card").screenshot(path=out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/serve.png"))
    out = parser.parse_args().out

    with tempfile.TemporaryDirectory() as scratch:
        folder = generate_leaves(Path(scratch, "scans"), CULTIVARS, train=4, test=3, size=SIDE)
        model = apis.fit(folder / "train", Path(scratch, "model.safetensors"))["model"]
        sheet = draw_sheet(sorted(folder.glob(f"test/{SHOWN}/*")), folder / "sheet.png")
        addresses: queue.Queue[str] = queue.Queue()
        options = {"port": 0, "ready": addresses.put, "examples": folder / "train"}
        threading.Thread(target=apis.serve, args=[model], kwargs=options, daemon=True).start()
        photograph(addresses.get(timeout=300), sheet, out)
    print(f"The picture is {out}")


if __name__ == "__main__":
    main()
