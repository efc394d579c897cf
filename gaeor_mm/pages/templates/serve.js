// The page of `gaeor serve`: a list of entries, each some photos that get one answer.
//
// An entry is {order, plant, claim, photos: [{name, key, file}]}. It waits until it has the `html`
// of its answer or an `error`. One that `replaces` another leaves that standing until it succeeds.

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

const entries = () => [...cards.keys()].sort((a, b) => a.order - b.order);
const isWaiting = (entry) => !entry.html && !entry.error;
const unsent = (entry) => entry.photos.find((photo) => !photo.key);
const replaced = (entry) => entries().find((other) => other.order === entry.replaces);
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
  change.querySelector("button").disabled = !entry.html;
  change.separate.hidden = !entry.html || entry.photos.length < 2;
  const replaces = entry.order;
  change.onsubmit = (event) => {
    event.preventDefault();
    enqueue([{ ...namesIn(change), photos: entry.photos, replaces }]);
  };
  change.separate.onclick = () => {
    enqueue(entry.photos.map((photo) => ({ plant: "", claim: entry.claim, photos: [photo], replaces })));
  };
  change.discard.onclick = () => discard([entry]);
  return card;
}

function namesIn({ plant, claim }) {
  return { plant: plant.value.trim(), claim: claim.value.trim() };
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

function remove(entry) {
  cards.get(entry)?.remove();
  cards.delete(entry);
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

function addFiles(files) {
  const names = namesIn(form);
  const photos = Array.from(files, (file) => ({ name: file.name, file }));
  const fitting = photos.filter(({ file }) => file.size <= settings.mostBytes);
  const groups = names.plant && fitting.length ? [fitting] : fitting.map((photo) => [photo]);
  const fresh = groups.map((own) => ({ ...names, photos: own, error: own.length > settings.mostPhotos ? settings.tooMany : null }));
  for (const photo of photos.filter((own) => !fitting.includes(own))) {
    fresh.push({ ...names, photos: [photo], error: settings.tooLarge });
  }
  // The next photos must not join this plant, or take its claim, by oversight.
  if (photos.length) form.reset();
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
  if (cards.has(entry)) await kept.put(entry);
}

/** Ask about some entries together, and send again what the server has forgotten. */
async function askAbout(entry, earlier) {
  const all = [...earlier, entry].flatMap((own) => own.photos);
  const photos = [...new Map(all.map((photo) => [photo.key, photo])).values()];
  const claim = entry.claim || (earlier.findLast((own) => own.claim)?.claim ?? "");
  let said = await ask(entry.plant, claim, photos);
  const missing = photos.filter((photo) => said.missing?.includes(photo.key));
  if (missing.length && missing.every((photo) => photo.file)) {
    for (const { file, name } of missing) await upload(file, (share) => report(`Sending ${name}`, share));
    said = await ask(entry.plant, claim, photos);
  }
  return said.html && { html: said.html, photos, claim };
}

/** Return whether an answered entry is of the same plant as another, or else the same question. */
function isSame(other, entry) {
  if (!other.html || other.order === entry.replaces) return false;
  if (entry.plant || other.plant) return plainly(other.plant) === plainly(entry.plant);
  const question = ({ claim, photos }) => JSON.stringify([bare(claim), photos[0].key, photos[0].name]);
  return other.photos.length === 1 && entry.photos.length === 1 && question(other) === question(entry);
}

async function answer(entry) {
  report(`Looking at ${entry.plant || entry.photos[0].name}`, 1);
  const earlier = entries().filter((other) => isSame(other, entry));
  const joined = await askAbout(entry, earlier);
  const found = joined ?? (earlier.length && !replaced(entry) && (await askAbout(entry, [])));
  if (!found) throw new Error(`${GONE}.`);
  if (!cards.has(entry)) return;
  await update(Object.assign(entry, found));
  if (joined) earlier.forEach(remove);
  else say(entry, `This answer lacks the earlier photos of ${entry.plant}. ${GONE} under that name.`);
  const old = replaced(entry);
  const isAwaited = entries().some((other) => isWaiting(other) && other.replaces === entry.replaces);
  if (old && !isAwaited) remove(old);
}

function fail(entry, error) {
  if (!cards.has(entry)) return;
  const old = replaced(entry);
  if (!old) return update(Object.assign(entry, { error }));
  say(old, `Nothing was changed. ${error}`);
  entries().filter((other) => other.replaces === old.order).forEach(remove);
}

/** Work through the waiting entries. All are sent first, so that a reload loses none. */
async function keepWorking() {
  if (isWorking) return report(...doing);
  isWorking = true;
  for (let waiting; (waiting = entries().filter(isWaiting).reverse()).length; refresh()) {
    const entry = waiting.find(unsent) ?? waiting[0];
    try {
      await (unsent(entry) ? send(entry) : answer(entry));
    } catch (error) {
      if (error instanceof Unreachable) {
        report(`${error.message} Your answers are safe`, 0, "care");
        do await new Promise((resolve) => setTimeout(resolve, RETRY));
        while (entries().some(isWaiting) && !(await isReachable()));
      } else fail(entry, error.message);
    }
    if (!isWaiting(entry)) done++;
  }
  work.hidden = true;
  done = 0;
  isWorking = false;
}

form.onsubmit = (event) => event.preventDefault();
form.photos.onchange = () => addFiles(form.photos.files);
document.querySelector("#clear").onclick = () => {
  if (confirm(`Clear all ${cards.size} answers? Download them first if you need them.`)) discard(entries());
};
// A file that is dropped anywhere is taken, or the browser would leave the page to show it.
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") addFiles(event.dataTransfer.files);
  });
}
addEventListener("beforeunload", (event) => {
  if (entries().some((entry) => isWaiting(entry) && unsent(entry))) event.preventDefault();
});
answers.body.addEventListener("error", ({ target }) => {
  const absent = Object.assign(document.createElement("div"), { className: "absent gone" });
  absent.textContent = "No longer held";
  target.closest(".enlarge").replaceWith(absent);
}, true);

// Browsers allow this for the computer's own address, but not across a network.
navigator.serviceWorker?.register("offline.js").catch(() => {});
for (const entry of await kept.all()) show(entry);
refresh();
keepWorking();
