"""The web pages in Chromium, and the routes that serve them."""

import csv
import io
import re
import zipfile

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.servers import server_program
from tests.services.stack import SMALL_STUDY, box, start, succeeded, table, worker_paused, zipped

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PATIENCE_MS = 120_000
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    program = server_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, served):
    """Signed in. No script may fail, and no request may go elsewhere or have the key in its URL."""
    with chromium.new_context(base_url=served.url) as context:
        page, faults, urls = context.new_page(), [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto("/")
        page.get_by_label("API key").fill(served.key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Studies", exact=True)).to_be_visible()
        yield page
    assert faults == []
    assert all(url.startswith((f"{served.url}/", "data:")) for url in urls)
    assert not any(served.key in url for url in urls)


def press(page, name, role="button"):
    page.get_by_role("main").get_by_role(role, name=name, exact=True).first.click()


def is_drawn(image):
    image.scroll_into_view_if_needed()
    return image.evaluate("image => image.decode().then(() => image.naturalWidth > 0)")


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path().read_bytes()


def ended(served, noun, spec):
    job = served.http.post(f"/v1/{noun}", json=spec)
    assert job.status_code == 202, job.text
    served.http.get(f"{job.headers['location']}/events", timeout=None)
    return served.http.get(job.headers["location"]).json()


def test_from_an_upload_to_its_report(page, served, tmp_path):
    shapes = {"slab": lambda n: box(9, 2 + n / 4, 1), "tower": lambda n: box(1, 1 + n / 9, 8)}
    meshes = {f"{name}/{n}.off": make(n) for name, make in shapes.items() for n in range(7)}
    (tmp_path / "boxes.zip").write_bytes(zipped(meshes))

    page.get_by_role("link", name="Collections").click()
    page.get_by_label("Zip file").set_input_files(tmp_path / "boxes.zip")
    page.get_by_label("Name").fill(MARKUP)
    press(page, "Upload")
    # The list that it leaves may show that error too, and has such a form.
    expect(page.get_by_text("Import the same file again")).to_be_visible()
    expect(page.get_by_text("do not say which way is up")).to_be_visible()
    page.get_by_role("combobox", name="Up").select_option("+Y")
    page.get_by_role("combobox", name="Front").select_option("+Z")
    press(page, "Import again")
    assert is_drawn(page.get_by_alt_text("Contact sheet"))
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

    # The towers lie along Z, which now points at the viewer.
    page.get_by_label("up of tower").select_option(label="toward you (+Z)")
    page.get_by_label("front of tower").select_option(label="right (+X)")
    press(page, "Correct the orientation")
    expect(page.get_by_label("front of tower").locator(":checked")).to_have_text("toward you (+X)")
    collection = served.http.get(f"/v1/collections/{page.url[-32:]}").json()
    assert [each["orientation"]["up"] for each in collection["summary"]["classes"]] == ["+Y", "+Z"]

    press(page, "Use in a study", "link")
    editor = page.get_by_role("textbox", name="Spec")
    expect(editor).to_have_value(re.compile(collection["id"]))
    spec = editor.input_value().replace("seeds: [0, 1]", "seeds: [0]")
    editor.fill(spec.replace("alpha:", "alfa:"))
    press(page, "Start the study")
    press(page, "selectivity.alfa")
    assert editor.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == "alfa"
    editor.fill(spec)
    press(page, "Dry run")
    expect(page.get_by_text("The spec is valid")).to_be_visible()
    with worker_paused(served.home):
        press(page, "Start the study")
        expect(page.get_by_role("progressbar")).to_be_visible()
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", level=1)).to_have_text(re.compile("Invariant units"))
    study = f"/v1/studies/{page.url[-32:]}"

    press(page, "Units", "link")
    page.get_by_role("link", name=re.compile(r"^Unit \d+$")).first.click()
    expect(page.get_by_role("img", name="Response by Azimuth")).to_be_visible()
    assert is_drawn(page.locator(".tiles img").first)

    press(page, "Stimuli", "link")
    archive = downloaded(page, page.get_by_role("link", name="and their manifest"))
    assert zipfile.ZipFile(io.BytesIO(archive)).namelist()[0] == "manifest.csv"
    press(page, "Tables", "link")
    press(page, "selective_counts", "link")
    expect(page.get_by_role("cell", name="tower", exact=True)).to_be_visible()
    counts = downloaded(page, page.get_by_role("link", name="CSV"))
    assert counts == served.http.get(f"{study}/tables/selective_counts.csv").content

    press(page, "Delete")
    press(page, "Delete it")
    expect(page.get_by_role("heading", name="Studies", exact=True)).to_be_visible()
    assert served.http.get(study).status_code == 404


def test_time_left_follows_the_pace_and_says_when_it_cannot(page):
    def said(*statuses):
        return page.evaluate(
            """async (statuses) => {
                const left = new (await import("/web/time_left.js")).TimeLeft();
                const steps = (state, n) => Array(n).fill({state});
                return statuses.map(([now, progress, state = "running", n = 2, delay]) =>
                    left.update({progress, delay, steps: steps(state, n)}, now)).at(-1);
            }""",
            list(statuses),
        )

    # Half was cached, and the rest takes 1,000 s.
    steady = [[0, 0, "running", 1], *([now, 0.5 + now / 2000] for now in range(0, 101, 10))]
    low, high = map(int, re.fullmatch(r"(\d+) min to (\d+) min left.*", said(*steady)).groups())
    assert 10 <= low < 15 < high <= 22
    assert said(*steady[:2]) == "time left not known yet"
    assert "no progress reported for 60 s" in said(*steady, [160, steady[-1][1]])
    assert said(*steady, [110, 0.6, "queued"]) == "waiting for a worker"
    assert said([0, 0, "waiting", 2, "No worker."]) == "No worker."


def test_the_reference_shows_every_route(page, served):
    page.goto("/docs")
    paths = served.http.get("/openapi.json").json()["paths"]
    expect(page.locator("summary b")).to_have_count(sum(map(len, paths.values())))


def test_the_cookie_only_reads_and_ends_with_its_key(served):
    key = succeeded(start("keys", "create", "--project", "browser", home=served.home)).strip()
    theirs = served.http.post("/v1/collections", json={"builtin": "furniture"}).headers["location"]
    with httpx.Client(base_url=served.url, trust_env=False) as browser:
        assert browser.post("/session").status_code == 401
        begun = browser.post("/session", headers={"Authorization": f"Bearer {key}"})
        assert {"HttpOnly", "SameSite=strict"} <= set(begun.headers["set-cookie"].split("; "))
        assert key[-64:] not in begun.headers["set-cookie"]
        assert browser.get("/v1/collections").json()["items"] == []
        assert browser.get(theirs).status_code == 404
        assert browser.post("/v1/uploads", content=b"x").status_code == 401
        assert (
            browser.get("/v1/studies", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401
        )

        ((name, token),) = browser.cookies.items()
        key_id, expiry, signature = token.split(".")
        for altered in (f"{key_id}.{int(expiry) + 1}.{signature}", f".{expiry}.{signature}", "x"):
            sent = {"Cookie": f"{name}={altered}"}
            assert browser.get("/v1/studies", headers=sent).status_code == 401
        succeeded(start("keys", "revoke", key_id, home=served.home))
        assert browser.get("/v1/studies").status_code == 401


def test_a_zip_holds_the_images_that_are_served_singly(served):
    spec = {"collection": "builtin:furniture", "classes": ["sofa", "lamp"], "per_class": 1}
    job = ended(served, "stimulus-sets", spec | {"transform": {"rotation": [0, 90]}, "size": 48})
    images = f"/v1/stimulus-sets/{job['id']}/images"
    archive = zipfile.ZipFile(io.BytesIO(served.http.get(f"{images}.zip").content))
    manifest = list(csv.DictReader(io.TextIOWrapper(archive.open("manifest.csv"), "utf-8-sig")))
    (found,) = served.http.get(images, params={"class": "sofa", "level": "90.0"}).json()["items"]
    listed = manifest[found["row"]]
    assert (listed["id"], listed["class"], listed["level"]) == (
        found["manifest"]["id"],
        "sofa",
        "90",
    )
    assert served.http.get(f"{images}/{found['row']}.png").content == archive.read(listed["file"])
    assert Image.open(io.BytesIO(served.http.get(f"{images}/0.png?size=16").content)).width == 16
    assert served.http.get(f"{images}/{len(manifest)}.png").status_code == 404


def test_an_inspection_agrees_with_its_studys_tables(served, small_study):
    study = ended(served, "studies", SMALL_STUDY)["id"]
    units = table(small_study, "selective_units")
    row = units[units["seed"] == 1].iloc[-1]
    asked = {"study": study, "layer": row["layer"], "unit": int(row["unit"])}
    assert "2 networks fit" in served.http.post("/v1/inspections", json=asked).text

    found = ended(served, "inspections", asked | {"seed": 1, "set": "selectivity"})["summary"]
    means = {curve["class"]: curve["mean"][0] for curve in found["curves"]}
    assert found["selective_for"] == row["class"]
    own = means.pop(row["class"])
    assert own == pytest.approx(row["mean_response"], rel=1e-4)
    listed = served.http.get(f"/v1/studies/{study}/images?set={found['set_key']}").json()["items"]
    for image in found["best_images"]:
        shown = listed[image["row"]]["manifest"]
        assert (shown["id"], shown["class"]) == (image["id"], image["class"])
    responses = [image["response"] for image in found["best_images"]]
    assert responses == sorted(responses, reverse=True)
    assert responses[0] >= own

    tuning = ended(served, "inspections", asked | {"seed": 1})["summary"]
    assert (tuning["set"], tuning["levels"]) == ("tuning", [-90, -45, 0, 45, 90])
    listed = served.http.get(f"/v1/studies/{study}/images?set=tuning").json()["items"]
    for image in tuning["best_images"]:
        assert listed[image["row"]]["manifest"]["level"] == image["level"]

    beyond = ended(served, "inspections", asked | {"seed": 1, "unit": 10**9})
    assert beyond["error"]["field"] == "unit"
    assert "tuning" in served.http.get(f"/v1/studies/{study}/images.zip").json()["detail"]
