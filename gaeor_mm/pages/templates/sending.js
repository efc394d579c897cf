// Calls to the server.

/** The server cannot be reached for now. Any other error is the photo's own. */
class Unreachable extends Error {}

async function call(method, address, body, headers) {
  const stopped = () => {
    throw new Unreachable("The model can't be reached. Keep this page open and start gaeor serve again, and the waiting photos go on.");
  };
  const response = await fetch(address, { method, body, headers: { ...headers, "Gaeor-Model": settings.model } }).catch(stopped);
  const text = await response.text().catch(stopped);
  if (response.status === 403) throw new Unreachable("The address has changed. Open the one that gaeor serve printed, and drop the waiting photos again.");
  if (response.status === 409) throw new Unreachable(JSON.parse(text).error);
  if (response.status === 422) throw new Error(JSON.parse(text).error);
  if (!response.ok) throw new Error(`The server failed on it (${response.status}); its terminal says why.`);
  return JSON.parse(text);
}

/** Send a file in pieces, and return the key under which the server holds it. */
async function upload(file, onProgress) {
  const name = crypto.getRandomValues(new Uint32Array(4)).join("-");
  for (let start = 0; ; start += settings.piece) {
    onProgress(start / file.size || 0);
    const piece = await file.slice(start, start + settings.piece).arrayBuffer().catch(() => {
      throw new Error("It cannot be read. If it is a folder, drop the photos that are in it.");
    });
    const { key } = await call("PUT", `uploads/${name}/${start}/${file.size}`, piece);
    if (key) return key;
  }
}

/** Return `{html}` of the answer for some photos, or the keys of those that are `{missing}`. */
function ask(plant, claim, photos) {
  const body = JSON.stringify({ plant, claim, photos: photos.map(({ key, name }) => [key, name]) });
  return call("POST", "answers", body, { "Content-Type": "application/json" });
}

/** Return why the server cannot be reached, or nothing. */
function obstacle() {
  return call("GET", "ready").then(() => "", (error) => error.message);
}
