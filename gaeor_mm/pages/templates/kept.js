// The browser's own store of answers. It gets their words, and never a photo.

const settings = JSON.parse(document.querySelector(".ask").dataset.settings);

function finished(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

const database = (async () => {
  const request = indexedDB.open("gaeor");
  request.onupgradeneeded = () => request.result.createObjectStore("entries", { keyPath: "order" });
  return finished(request);
})();

/** Return the result of a request to the store. If that fails, the page says so and goes on. */
async function inStore(request) {
  try {
    const transaction = (await database).transaction("entries", "readwrite");
    const made = request(transaction.objectStore("entries"));
    // A full disk shows only at the end.
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return made.result;
  } catch {
    document.querySelector("#unkept").hidden = false;
  }
}

// Each change is told to the page's other tabs, as [order, entry] or, for a removal, as [order].
const tabs = new BroadcastChannel("gaeor");

const kept = {
  all: async () => (await inStore((store) => store.getAll())) ?? [],
  put(entry) {
    const photos = entry.photos.map(({ key, name, size }) => ({ key, name, size }));
    tabs.postMessage([entry.order, { ...entry, photos }]);
    return inStore((store) => store.put({ ...entry, photos }));
  },
  delete(entry) {
    tabs.postMessage([entry.order]);
    return inStore((store) => store.delete(entry.order));
  },
};
