// A service worker that keeps the empty page, so that a reload shows the answers with no server.

const CACHE = "gaeor";

async function page(request) {
  const cache = await caches.open(CACHE);
  const response = await fetch(request).catch(() => null);
  if (!response) return (await cache.match(registration.scope)) ?? Response.error();
  const isOurs = (await response.clone().text()).includes('content="gaeor serve"');
  // Another program may have taken the port since.
  await (isOurs ? cache.put(registration.scope, response.clone()) : registration.unregister());
  return response;
}

addEventListener("install", (event) => event.waitUntil(page(registration.scope).then(() => skipWaiting())));
addEventListener("fetch", (event) => {
  const { mode, method, url } = event.request;
  if (mode === "navigate" && method === "GET" && url.split(/[?#]/)[0] === registration.scope) {
    event.respondWith(page(event.request));
  }
});
