"""The page of `gaeor serve`: in Chromium, and as a server that keeps nothing on disk."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from browsing import assert_fits_a_phone_and_paper, downloaded, downloaded_rows, program
from PIL import Image, ImageDraw
from support import free_port, start
from werkzeug.serving import make_server

from gaeor_mm import apis
from gaeor_mm.collection.verdicts import Judge
from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.web import asking
from gaeor_mm.web import photos as holding
from gaeor_mm.web.app import make_app
from gaeor_mm.web.cards import render_card
from gaeor_mm.web.known import Known
from gaeor_mm.web.server import reachable_hosts

CARDS = "#answers .card"
DROP = """async ([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  return document.body.dispatchEvent(
    new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture(scope="module")
def model_file(gaeor_run, collection, tmp_path_factory):
    out = tmp_path_factory.mktemp("served") / "tiny.safetensors"
    return apis.fit(collection / "train", out, base=gaeor_run["model"], whole_image=False)["model"]


@pytest.fixture(scope="module")
def model(model_file):
    return apis.open_model(model_file)


class Server:
    """The page on one port, which forgets its photos when it stops, and whose answers can wait."""

    def __init__(self, model, known):
        self.model = model
        self.known = known
        self.port = free_port()
        self.address = f"http://127.0.0.1:{self.port}/"
        self.may_answer = threading.Event()
        self.may_answer.set()

    def start(self, name="tiny.safetensors"):
        app = make_app(self.model, name, self.known)

        def waiting(environ, respond):
            if environ["PATH_INFO"] == "/answers":
                self.may_answer.wait()
            return app(environ, respond)

        self.running = make_server("127.0.0.1", self.port, waiting, threaded=True)
        threading.Thread(target=self.running.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.may_answer.set()
        self.running.shutdown()
        self.running.server_close()


@pytest.fixture
def server(model, collection, page):
    own = Server(model, Known(read_catalog(collection), model.card))
    own.start()
    page.goto(own.address)
    yield own
    own.stop()


def send(page, *files, plant="", claim="", wait=True):
    page.fill(".ask [name=plant]", plant)
    page.fill(".ask [name=claim]", claim)
    page.set_input_files("[name=photos]", files)
    if wait:
        page.wait_for_selector("#work", state="hidden")


def titles(page, count):
    page.wait_for_selector(f"{CARDS}:nth-child({count}):last-child")
    return page.locator(f"{CARDS} h3").all_inner_texts()


def test_answers_add_up_and_survive_everything(page, server, model, collection, tmp_path):
    first, second, third = sorted(collection.glob("test/cultivar_02/*"))
    (tmp_path / "=bad.png").write_text("no")
    assert "cultivar_06" in page.inner_text("#known") and "can still get" in page.inner_text("body")
    send(page, first, tmp_path / "=bad.png")
    server.may_answer.clear()
    send(page, second, wait=False)
    assert not page.evaluate(DROP, ["<b>dropped.png", list(third.read_bytes())])
    page.wait_for_selector("#work:has-text('Looking at 6.png (0 of 2 answered)')")
    server.may_answer.set()
    page.wait_for_selector("#work", state="hidden")
    server.may_answer.clear()
    with page.expect_request("**/answers"):
        send(page, first, wait=False)  # again, which takes the place of its first answer
    page.reload()
    page.wait_for_selector("#work:has-text('Looking at 5.png')")
    server.may_answer.set()
    page.wait_for_selector("#work", state="hidden")
    expected = ["5.png", "<b>dropped.png", "6.png", "=bad.png"]
    assert titles(page, 4) == expected

    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    server.stop()
    page.reload()
    assert titles(page, 4) == expected
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert titles(page, 4) == expected
    page.go_back()
    page.go_forward()
    assert titles(page, 4) == expected
    send(page, collection / "test/cultivar_03/7.png", wait=False)
    page.wait_for_selector('#work:has-text("can\'t be reached")')
    rows = downloaded_rows(page.locator("#answers"), tmp_path)
    assert [row["row"] for row in rows] == ["waiting", "answer", "answer", "answer", "failed"]
    assert rows[-1]["path"] == "'=bad.png" and "is not a JPEG" in rows[-1]["error"]
    for row, item in zip(rows[1:], apis.predict(model, [first, third, second])):
        assert (row["label"], row["trust"]) == (item.labels[0], item.trust)
        assert float(row["probability"]) == pytest.approx(item.probabilities[0], abs=1e-4)

    server.start()
    page.wait_for_selector("#work", state="hidden")
    assert titles(page, 5) == ["7.png", *expected]
    assert page.locator(f"{CARDS} .headline").count() == 4

    # A change that takes a forgotten photo leaves its answer as it was.
    old = page.locator(CARDS).nth(2)
    old.locator("summary").click()
    old.locator("[name=plant]").fill("Row 1")
    old.get_by_text("Answer again").click()
    page.wait_for_selector(".message:has-text('This stays as it was')")
    assert titles(page, 5) == ["7.png", *expected]


def test_a_plant_gets_one_answer_and_its_claim_a_verdict(page, server, model, collection, tmp_path):
    files = sorted(collection.glob("test/cultivar_04/*"))
    send(page, *files[:2], plant="Row 3", claim="Cultivar 01")
    assert page.input_value(".ask [name=plant]") == ""
    send(page, files[2])
    alone = page.locator(CARDS).first
    alone.locator("summary").click()
    alone.locator("[name=plant]").fill("row 3")
    page.keyboard.press("Enter")
    page.wait_for_selector("#work", state="hidden")
    assert titles(page, 1) == ["row 3"]

    listed = tmp_path / "claims.csv"
    listed.write_text("image,label,plant\n" + "".join(f"{f},cultivar_01,a\n" for f in files))
    (item,) = apis.predict(model, listed, by="group")
    (verdict,) = apis.verify(model, listed, by="group").verdicts
    whole, *leaves = downloaded_rows(page.locator("#answers"), tmp_path)
    assert (whole["claim"], whole["verdict"]) == ("cultivar_01", verdict.verdict)
    assert float(whole["probability"]) == pytest.approx(item.probabilities[0], abs=1e-4)
    assert page.inner_text(".verdict b").lower() == f"{verdict.verdict}."
    measured = apis.leaves(files, tmp_path / "leaves").leaves
    assert [float(row["length"]) for row in leaves] == pytest.approx(
        [leaf.measures.length for leaf in measured], rel=1e-3
    )

    captions = page.locator(".comparison figcaption b").all_inner_texts()
    assert captions[:2] == ["Yours", item.labels[0]] and "cultivar_01" in captions
    known = page.locator(".comparison img").nth(1)
    known.scroll_into_view_if_needed()
    assert known.evaluate("(own) => own.decode().then(() => own.naturalWidth)") >= 448
    assert known.bounding_box()["width"] > 300
    assert "Length over width" in page.inner_text(".comparison")
    assert "Length (mm)" not in page.inner_text(".comparison")
    assert_fits_a_phone_and_paper(page)

    page.locator(f"{CARDS} summary").click()
    page.get_by_text("Answer each photo alone").click()
    page.wait_for_selector("#work", state="hidden")
    assert titles(page, 3) == ["5.png", "6.png", "7.png"]
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#clear")
    assert not page.locator(CARDS).count()


def test_a_plant_is_kept_up_over_tabs_restarts_and_models(page, server, collection, tmp_path):
    first, second, third = sorted(collection.glob("test/cultivar_04/*"))
    other = page.context.new_page()
    other.goto(server.address)
    send(page, first, plant="R", claim="cultivar04")
    assert titles(other, 1) == ["R"]
    other.close()

    # The first photo is forgotten, but the later ones join each other and keep the claim.
    server.stop()
    server.start()
    page.reload()
    send(page, second, plant="R")
    card = page.locator(CARDS).first
    card.locator(".add input").set_input_files(third)
    page.wait_for_selector(f"{CARDS}:has-text('6.png'):has(.photo:has-text('7.png'))")
    page.wait_for_selector("#work", state="hidden")
    assert titles(page, 2) == ["R", "R"]
    card.locator("summary").click()
    card.get_by_label("6.png", exact=True).uncheck()
    card.get_by_text("Answer again").click()
    page.wait_for_selector("#work", state="hidden")

    server.stop()
    send(page, first, wait=False)
    page.wait_for_selector('#work:has-text("can\'t be reached")')
    server.start("added.safetensors")
    page.wait_for_selector("#work:has-text('Another model')")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.wait_for_selector(f"{CARDS}:has-text('Drop it again')")
    send(page, first)
    assert titles(page, 3) == ["5.png", "R", "R"]
    assert page.locator(".message:has-text('An earlier model')").count() == 2
    rows = downloaded_rows(page.locator("#answers"), tmp_path)
    assert [(row["path"], row["claim"], row["model"].split(".")[0]) for row in rows] == [
        ("5.png", "", "added"),
        ("7.png", "cultivar_04", "tiny"),
        ("5.png", "cultivar_04", "tiny"),
    ]
    assert "lacks the earlier photos" in rows[1]["remark"]


def test_a_sheet_is_marked_and_its_workbook_has_numbers_in_german(
    page, server, collection, tmp_path
):
    sheet = Image.new("RGB", (560, 240), (246, 246, 242))
    for place, file in enumerate(sorted(collection.glob("test/cultivar_01/*"))):
        sheet.paste(Image.open(file), (20 + 170 * place, 10))
    ImageDraw.Draw(sheet).rectangle((60, 195, 480, 215), (30, 60, 200))
    sheet.save(tmp_path / "=1+1.png", dpi=(300, 300))
    Image.new("RGB", (200, 200), "white").save(tmp_path / "blank.png")
    send(page, tmp_path / "=1+1.png", tmp_path / "blank.png")
    marked, blank = page.locator(CARDS).all()
    assert marked.locator(".photo button span").all_inner_texts() == ["1", "2", "3"]
    assert marked.locator("polygon").count() == 1 and "Left out" in marked.inner_text()
    assert "Length (mm)" in marked.inner_text() and "Take it again" in blank.inner_text()

    rows = downloaded_rows(page.locator("#answers"), tmp_path)
    book = downloaded(page.locator("#answers"), "Workbook", tmp_path)
    # Text is quoted, and numbers are written as the locale shows them.
    to_csv = "csv:Text - txt - csv (StarCalc):59,34,76,1,,0,true,true,true"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("localc"), profile, "--headless", "--convert-to", to_csv, book]
    german = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    subprocess.run([*command, "--outdir", tmp_path / "de"], env=german, check=True, timeout=300)
    header, *lines = (tmp_path / "de/answers.csv").read_text("utf-8").splitlines()
    cells = dict(
        zip(header.replace('"', "").split(";"), re.findall(r'("[^"]*"|[^;]*);?', lines[1]))
    )
    assert cells["path"] == '"=1+1.png"' and len(lines) == len(rows) == 5
    for name in ("probability", "length"):
        assert cells[name] == rows[1][name].replace(".", ",") and "," in cells[name]


def test_bad_requests_are_refused_and_old_photos_forgotten(model, monkeypatch):
    monkeypatch.setattr(holding, "MEMORY", 25)
    client = make_app(model, "tiny").test_client()

    def ask(*keys, **headers):
        body = {"plant": "", "claim": "", "photos": [[key, "a.png"] for key in keys]}
        return client.post("/answers", json=body, headers=headers)

    keys = [client.put("/uploads/a/0/10", data=bytes([n] * 10)).json["key"] for n in range(3)]
    assert ask(*keys).json == {"missing": keys[:1]} and "not a JPEG" in ask(keys[2]).json["html"]
    assert client.delete(f"/photos/{keys[2]}").status_code == 200 and ask(keys[2]).json["missing"]
    assert client.put("/uploads/b/5/10", data=bytes(5)).status_code == 409
    assert "200 MB" in client.put(f"/uploads/c/0/{2**30}", data=b"1").json["error"]
    assert "100 photos" in ask(*map(str, range(101))).json["error"]
    assert ask().status_code == ask(1).status_code == 400
    assert ask("a", **{"Gaeor-Model": "another"}).status_code == 409
    for address in ("/static/app.py", "/known/0/0", f"/photos/{keys[1]}/0"):
        assert client.get(address).status_code == 404
    assert client.get("/", headers={"Host": "other.test"}).status_code == 403
    assert client.get("/", headers={"Host": "[::1]:7860"}).status_code == 200


def answer_html(client, file, claim=""):
    content = file.read_bytes()
    key = client.put(f"/uploads/a/0/{len(content)}", data=content).json["key"]
    question = {"plant": "", "claim": claim, "photos": [[key, f"A:{file.name}"]]}
    return client.post("/answers", json=question).json["html"]


def test_the_network_sees_a_photo_once(model, collection, monkeypatch):
    calls = []
    network = model.network
    monkeypatch.setattr(model, "network", lambda pixels: calls.append(1) or network(pixels))
    client = make_app(model, "tiny").test_client()
    for claim in ("", "cultivar_01", "unheard of"):
        text = answer_html(client, collection / "test/cultivar_01/5.png", claim)
    assert len(calls) == 1 and "knows no cultivar called" in text and "A:5.png" in text


def test_a_scene_gets_no_name_and_a_copy_counts_once(model, collection, monkeypatch):
    monkeypatch.setattr(asking, "lacks_ground", lambda path: True)
    monkeypatch.setattr(Judge, "trust", lambda *_: ("medium", ""))
    held = holding.Photos()
    content = (collection / "test/cultivar_01/5.png").read_bytes()
    photo = held.receive("a", 0, len(content), content)
    found = asking.Asker(model).answer([("a.png", photo), ("b.png", photo)], "cultivar_01")
    text = render_card(found, "", "cultivar_01", model.card, None)
    assert found.verdict.verdict == "unsure" and "plain ground" in text and "Probably" not in text
    assert "It is a copy of a.png" in text and len(found.prediction.leaves) == 1
    held.forget(photo.key)
    held.keep(photo)
    assert held.get(photo.key) is None


def test_a_mixed_lot_is_counted_and_gets_no_one_name(model):
    first, second = model.card.classes[:2]
    photo = holding.Photo("key", None)
    leaves = [Prediction("a.png", [name], [0.9], trust="high") for name in (first, second, second)]
    whole = Prediction("a.png", [first], [0.99], True, trust="low")
    found = asking.Answer([asking.Part(photo, whole, leaves)], whole)
    text = render_card(found, "", "", model.card, None)
    assert "May be mixed" in text and "99%" not in text and "Not in this collection" not in text
    assert re.findall(r'data-find>(\w+)</span> <span class="number">(\d)', text) == [
        (second, "2"),
        (first, "1"),
    ]
    assert text.count('class="marked"') == 1


def test_the_report_of_a_fit_has_its_counts_of_trust(model, collection, tmp_path):
    apis.report(model, collection / "train", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    high, medium, low = (right for right, _ in model.card.criteria.trusted)
    assert (text.count("high trust"), text.count("medium trust")) == (high, medium)
    assert text.count('data-tags="weak') == low


def test_a_model_of_whole_images_speaks_of_no_leaf(gaeor_run, leaves):
    trained = apis.open_model(gaeor_run["model"])
    known = Known(read_catalog(leaves), trained.card)
    client = make_app(trained, "tiny", known, "s3cret").test_client()
    assert "<h1>Which class is this?</h1>" in client.get("/s3cret/").text
    client = make_app(trained, "tiny", known).test_client()
    text = answer_html(client, leaves / "test/cultivar_01/4.png")
    assert "Trust unknown" in text and "leaf" not in text.lower()
    sources = re.findall(r'src="([^"]+)"', text)
    assert [client.get(f"/{own}").mimetype for own in sources] == ["image/jpeg"] * 4


def test_examples_must_be_of_the_models_classes(model, collection):
    with pytest.raises(InputError, match="none of its classes: other"):
        Known(Catalog(collection, [Sample("a.png", "other")]), model.card)


def test_the_address_for_a_phone_is_of_a_real_interface(monkeypatch):
    owns = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.7", "eth0": "10.0.0.2"}
    addresses = {n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in owns.items()}
    running = {name: SimpleNamespace(isup=name != "eth0") for name in owns}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: running)
    assert reachable_hosts("0.0.0.0") == ["192.168.1.7"]
    assert reachable_hosts("10.0.0.2") == ["10.0.0.2"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_open_server_needs_its_secret_and_leaves_no_photo_on_disk(
    model_file, collection, tmp_path
):
    leaf = Image.open(collection / "test/cultivar_01/5.png").resize((1300, 1300))
    leaf.save(tmp_path / "large.bmp")
    content = (tmp_path / "large.bmp").read_bytes()
    disk = tmp_path / "disk"
    disk.mkdir()
    command = [Path(sys.executable).with_name("gaeor"), "serve", model_file, "--port", 0]
    folders = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"), disk)
    with start(*command, "--host", "0.0.0.0", cwd=disk, **folders) as server:
        try:
            address = urlsplit(re.search(r"http://\S+", server.stdout.readline())[0])
            before = contents(disk)
            assert address.hostname != "0.0.0.0" and len(address.path) > 20
            connection = http.client.HTTPConnection("127.0.0.1", address.port, timeout=120)

            def call(method, path, body=None):
                connection.request(method, path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                return response.status, response.read()

            for path in ("/", "/offline.js", f"{address.path[:-2]}/", "/%C3%A9/"):
                assert call("GET", path)[0] == 403
            assert call("PUT", "/uploads/a/0/1", b"1")[0] == 403
            assert b"Drop photos here" in call("GET", address.path)[1]
            for at in range(0, len(content), holding.PIECE):
                piece = content[at : at + holding.PIECE]
                _, said = call("PUT", f"{address.path}uploads/a/{at}/{len(content)}", piece)
            photos = [[json.loads(said)["key"], "a.bmp"]]
            question = json.dumps({"plant": "", "claim": "cultivar_01", "photos": photos})
            assert b"verdict" in call("POST", f"{address.path}answers", question)[1]

            # Half of another upload is under way when the server is killed.
            connection.putrequest("PUT", f"{address.path}uploads/b/0/{len(content)}")
            connection.putheader("Content-Length", holding.PIECE)
            connection.endheaders(content[: holding.PIECE - 1])
            other = http.client.HTTPConnection("127.0.0.1", address.port, timeout=120)
            for _ in range(50):
                other.request("GET", "/")
                other.getresponse().read()
            if sys.platform == "linux":  # A temporary file has no name there, but is on the disk.
                held = [link.resolve() for link in Path(f"/proc/{server.pid}/fd").iterdir()]
                assert not [file for file in held if file.is_relative_to(disk)]
        finally:
            server.send_signal(signal.SIGKILL)
    assert contents(disk) == before
