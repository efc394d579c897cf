// The browser's own store of one model's answers. It gets their words, and never a photo.

const settings = JSON.parse(document.querySelector(".ask").dataset.settings);

function finished(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

const database = (async () => {
  const request = indexedDB.open(`gaeor ${settings.model}`);
  request.onupgradeneeded = () => request.result.createObjectStore("entries", { keyPath: "order" });
  return finished(request);
})();

/** Return the result of a request to the store. If that fails, the page says so and goes on. */
async function inStore(request) {
  try {
    return await finished(request((await database).transaction("entries", "readwrite").objectStore("entries")));
  } catch {
    document.querySelector("#unkept").hidden = false;
  }
}

const kept = {
  all: async () => (await inStore((store) => store.getAll())) ?? [],
  put(entry) {
    const photos = entry.photos.map(({ key, name }) => ({ key, name }));
    return inStore((store) => store.put({ ...entry, photos }));
  },
  delete: (entry) => inStore((store) => store.delete(entry.order)),
};
