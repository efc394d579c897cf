// The page of `gaeor serve`: a list of entries, each some photos that get one answer.
//
// An entry is {order, plant, claim, photos: [{name, size, key, file}]}. It waits until it has the `html`
// of its answer or an `error`. One that `replaces` another leaves that standing until it succeeds.
// An answered one has the `model` and `modelName` that gave it, and may have a `remark`.

const RETRY = 2000; // milliseconds
const GONE = "The server no longer holds the photos. Drop them again";
const form = document.querySelector(".ask");
const work = document.querySelector("#work");
const answers = listings.get("answers");
const cards = new Map(); // from each entry to its element
let latest = 0;
let done = 0;
let doing = [""]; // the last report
let isWorking = false;
let isCutOff = false;

const entries = () => [...cards.keys()].sort((a, b) => a.order - b.order);
const isWaiting = (entry) => !entry.html && !entry.error;
const unsent = (entry) => entry.photos.find((photo) => !photo.key);
const replaced = (entry) => entries().find((other) => other.order === entry.replaces);
const isForeign = (entry) => entry.html && entry.model !== settings.model;
const bytesOf = (photos) => photos.reduce((sum, { size }) => sum + size, 0);
const isTooMuch = (photos) => photos.length > settings.mostPhotos || bytesOf(photos) > settings.atOnce;
const copyOf = (id) => document.getElementById(id).content.cloneNode(true);
const plainly = (name) => name.normalize().toLowerCase().replace(/\s+/g, " ");

function unansweredCard({ plant, claim, photos, error }) {
  const card = copyOf("unanswered").firstElementChild;
  const names = photos.map((photo) => photo.name).join(", ");
  card.querySelector("h3").textContent = plant ? `${plant}: ${names}` : names;
  card.querySelector(".badge").textContent = error ? "No answer" : "Waiting";
  card.querySelector(".reason").textContent = error ?? "";
  card.classList.add(error ? "bad" : "plain");
  card.dataset.tags = error ? "failed" : "";
  const row = error ? "failed" : "waiting";
  const records = photos.map(({ name }) => Object.entries({ row, plant, claim, verdict: "", path: name, error: error ?? "" }));
  card.dataset.records = JSON.stringify(records);
  return card;
}

function cardOf(entry) {
  const parsed = document.createElement("template");
  parsed.innerHTML = entry.html ?? "";
  const card = parsed.content.firstElementChild ?? unansweredCard(entry);
  card.append(copyOf("changes"));
  const change = card.querySelector("form");
  change.plant.value = entry.plant;
  change.claim.value = entry.claim;
  change.querySelector("button").disabled = isWaiting(entry);
  change.separate.hidden = isWaiting(entry) || entry.photos.length < 2;
  const remark = entry.remark ?? "";
  const origin = isForeign(entry) ? `An earlier model gave this answer: ${entry.modelName}. ` : "";
  card.querySelector(".message").textContent = origin + remark;
  const more = Object.entries({ model: entry.modelName ?? "", remark });
  card.dataset.records = JSON.stringify(JSON.parse(card.dataset.records).map((record) => [...record, ...more]));
  // Its addresses of known leaves would show other cultivars now.
  if (isForeign(entry)) card.querySelector(".comparison .pictures")?.remove();
  const adding = card.querySelector(".add");
  adding.hidden = !entry.html || !entry.plant || isForeign(entry);
  adding.onchange = ({ target }) => addFiles(target, { plant: entry.plant, claim: "" });
  const choice = change.querySelector("fieldset");
  choice.hidden = change.separate.hidden;
  const boxes = entry.photos.map(({ name }) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
    choice.appendChild(document.createElement("label")).append(box, name);
    return box;
  });
  const replaces = entry.order;
  change.onsubmit = (event) => {
    event.preventDefault();
    const photos = entry.photos.filter((_, place) => boxes[place].checked);
    if (photos.length) enqueue([{ ...namesIn(change), photos, replaces }]);
    else say(entry, "This stays as it was. Keep at least one photo.");
  };
  change.separate.onclick = () => {
    enqueue(entry.photos.map((photo) => ({ plant: "", claim: entry.claim, photos: [photo], replaces })));
  };
  change.discard.onclick = () => (!entry.html || confirm("Remove this answer?")) && discard([entry]);
  return card;
}

/** Return a form's plant and claim. A claim finds its name as a search would. */
function namesIn({ plant, claim }) {
  const alike = [...claim.list.options].filter(({ value }) => bare(value) === bare(claim.value));
  return { plant: plant.value.trim(), claim: alike.length === 1 ? alike[0].value : claim.value.trim() };
}

function refresh() {
  document.querySelector("#results").hidden = !cards.size;
  answers.refresh();
}

/** Show an entry as it now is, the newest at the top. */
function show(entry) {
  const card = cardOf(entry);
  if (cards.has(entry)) cards.get(entry).replaceWith(card);
  else answers.body.insertBefore(card, cards.get(entries().findLast((other) => other.order < entry.order)) ?? null);
  cards.set(entry, card);
}

function update(entry) {
  show(entry);
  return kept.put(entry);
}

function hide(entry) {
  cards.get(entry)?.remove();
  cards.delete(entry);
}

function remove(entry) {
  hide(entry);
  kept.delete(entry);
}

function discard(some) {
  some.forEach(remove);
  refresh();
  const used = new Set(entries().flatMap((entry) => entry.photos.map((photo) => photo.key)));
  for (const { key } of some.flatMap((entry) => entry.photos)) {
    if (key && !used.has(key)) call("DELETE", `photos/${key}`).catch(() => {});
  }
}

function say(entry, message) {
  cards.get(entry).querySelector(".message").textContent = message;
}

function enqueue(fresh) {
  for (const entry of fresh.toReversed()) {
    entry.order = latest = Math.max(latest + 1, 1000 * Date.now());
    update(entry);
  }
  answers.reset();
  refresh();
  keepWorking();
}

/** Take the files of an input or a drop, under the form's names unless others are given. */
function addFiles({ files }, given) {
  const names = given ?? namesIn(form);
  const photos = Array.from(files, (file) => ({ name: file.name, size: file.size, file }));
  const fitting = photos.filter(({ file }) => file.size <= settings.mostBytes);
  const groups = names.plant && fitting.length ? [fitting] : fitting.map((photo) => [photo]);
  const fresh = groups.map((own) => ({ ...names, photos: own, error: isTooMuch(own) ? settings.tooMany : null }));
  for (const photo of photos.filter((own) => !fitting.includes(own))) {
    fresh.push({ ...names, photos: [photo], error: settings.tooLarge });
  }
  // The next photos must not join this plant, or take its claim, by oversight.
  if (photos.length && !given) form.reset();
  enqueue(fresh);
}

/** Say what is being done, and how far the work has come. */
function report(words, share = 0, tone = "plain") {
  doing = [words, share, tone];
  const total = done + entries().filter(isWaiting).length;
  work.hidden = !total;
  work.className = `box ${tone} screen`;
  work.firstChild.textContent = `${words} (${done} of ${total} answered)`;
  work.lastChild.value = (done + share / 2) / total || 0;
}

/** Send one of an entry's photos. One that fails becomes an entry of its own. */
async function send(entry) {
  const photo = unsent(entry);
  try {
    if (!photo.file) throw new Error("The page was closed before it was sent. Drop it again.");
    photo.key = await upload(photo.file, (share) => report(`Sending ${photo.name}`, share));
  } catch (error) {
    if (error instanceof Unreachable || entry.photos.length === 1) throw error;
    entry.photos = entry.photos.filter((other) => other !== photo);
    enqueue([{ plant: entry.plant, claim: entry.claim, photos: [photo], error: error.message }]);
  }
  await (cards.has(entry) ? kept.put(entry) : discard([entry]));
}

/** Ask about some entries together, and send again what the server has forgotten, if it is here. */
async function askAbout(some, plant, claim) {
  const all = some.flatMap((own) => own.photos);
  const photos = [...new Map(all.map((photo) => [photo.key + photo.name, photo])).values()];
  if (isTooMuch(photos)) throw new Error(settings.tooMany);
  const said = await ask(plant, claim, photos);
  const again = photos.filter(({ key, file }) => file && said.missing?.includes(key));
  for (const { file, name } of again) await upload(file, (share) => report(`Sending ${name}`, share));
  return { ...(again.length ? await ask(plant, claim, photos) : said), photos };
}

/** Return whether an answered entry is of the same plant as another, or else the same question. */
function isSame(other, entry) {
  if (!other.html || isForeign(other) || other.order === entry.replaces) return false;
  if (entry.plant || other.plant) return plainly(other.plant) === plainly(entry.plant);
  const question = ({ claim, photos }) => JSON.stringify([bare(claim), photos[0].key, photos[0].name]);
  return other.photos.length === 1 && entry.photos.length === 1 && question(other) === question(entry);
}

/** Return whether the photos of a failed entry have been dropped again, and answered in another. */
function isMadeUp(other, entry) {
  const names = entry.photos.map((photo) => photo.name);
  return other.error && other.order !== entry.replaces && plainly(other.plant) === plainly(entry.plant) && other.photos.every(({ name }) => names.includes(name));
}

async function answer(entry) {
  report(`Looking at ${entry.plant || entry.photos[0].name}`, 1);
  const same = entries().filter((other) => isSame(other, entry));
  const claim = entry.claim || (same.findLast((own) => own.claim)?.claim ?? "");
  let earlier = same;
  let found = await askAbout([...earlier, entry], entry.plant, claim);
  if (found.missing) {
    earlier = same.filter((other) => !other.photos.some(({ key }) => found.missing.includes(key)));
    found = await askAbout([...earlier, entry], entry.plant, claim);
  }
  if (found.missing) throw new Error(`${GONE}.`);
  // If an earlier part was removed meanwhile, the entry waits on and is asked about again.
  if (!isWaiting(entry) || ![...earlier, entry].every((own) => cards.has(own))) return;
  const remarks = [];
  if (earlier.length < same.length) remarks.push(`This answer lacks the earlier photos of ${entry.plant}. ${GONE} under that name.`);
  const overruled = earlier.findLast((own) => own.claim && own.claim !== claim);
  if (overruled) remarks.push(`The claim was ${overruled.claim} before.`);
  const { model, modelName } = settings;
  await update(Object.assign(entry, found, { claim, model, modelName, remark: remarks.join(" ") }));
  [...earlier, ...entries().filter((other) => isMadeUp(other, entry))].forEach(remove);
  const old = replaced(entry);
  const isAwaited = entries().some((other) => isWaiting(other) && other.replaces === entry.replaces);
  if (old && !isAwaited) discard([old]);
}

function fail(entry, error) {
  if (!cards.has(entry) || entry.html) return;
  const old = replaced(entry);
  if (!old) return update(Object.assign(entry, { error }));
  say(old, `This stays as it was. ${error}`);
  entries().filter((other) => isWaiting(other) && other.replaces === old.order).forEach(remove);
}

/** Return the entry to go on with. All that can be held are sent first, so a reload loses none. */
function nextOf(waiting) {
  const toSend = waiting.find(unsent);
  const sent = waiting.filter((entry) => !unsent(entry));
  if (!toSend || !sent.length) return toSend ?? sent[0];
  return bytesOf([...sent, toSend].flatMap((entry) => entry.photos)) > settings.atOnce ? sent[0] : toSend;
}

/** Say what keeps the server from answering, until nothing does or nothing waits. */
async function awaitServer(cause) {
  isCutOff = true;
  for (; cause && entries().some(isWaiting); cause = await obstacle()) {
    report(`${cause} Your answers are safe`, 0, "care");
    await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
  isCutOff = false;
}

/** Try the missing pictures again: the server may be back, or a photo dropped again. */
function restorePictures() {
  for (const absent of answers.body.querySelectorAll(".gone")) absent.replaceWith(absent.picture.cloneNode(true));
}

/** Work through the waiting entries. */
async function keepWorking() {
  if (isWorking) return report(...doing);
  isWorking = true;
  for (let waiting; (waiting = entries().filter(isWaiting).reverse()).length; refresh()) {
    const entry = nextOf(waiting);
    try {
      await (unsent(entry) ? send(entry) : answer(entry));
    } catch (error) {
      if (error instanceof Unreachable) await awaitServer(error.message);
      else fail(entry, error.message);
    }
    if (!isWaiting(entry)) done++;
  }
  if (done) restorePictures();
  work.hidden = true;
  done = 0;
  isWorking = false;
}

form.onsubmit = (event) => event.preventDefault();
form.photos.onchange = () => addFiles(form.photos);
document.querySelector("#clear").onclick = () => {
  if (confirm(`Clear all ${cards.size} answers? Download them first if you need them.`)) discard(entries());
};
// A file that is dropped anywhere is taken, or the browser would leave the page to show it.
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") addFiles(event.dataTransfer);
  });
}
// A waiting photo that no server holds would go with the page.
addEventListener("beforeunload", (event) => {
  if (entries().some((entry) => isWaiting(entry) && (isCutOff || unsent(entry)))) event.preventDefault();
});
// Another tab's entry is shown once it is done. One whose files are here is this tab's to finish.
tabs.onmessage = ({ data: [order, entry] }) => {
  const own = entries().find((other) => other.order === order);
  if (!entry) hide(own);
  else if (!isWaiting(entry) && !own?.photos.some(({ file }) => file)) show(Object.assign(own ?? {}, { error: null }, entry));
  refresh();
};
answers.body.addEventListener("error", ({ target }) => {
  const absent = Object.assign(document.createElement("div"), { className: "absent gone" });
  absent.textContent = "No longer held";
  absent.picture = target.closest(".enlarge");
  absent.picture.replaceWith(absent);
}, true);

// Browsers allow this for the computer's own address, but not across a network.
navigator.serviceWorker?.register("offline.js").catch(() => {});
for (const entry of await kept.all()) show(entry);
refresh();
keepWorking();
