// Keeps a copy of the page's own files, so that the app opens while the backend is out of reach.

declare const self: ServiceWorkerGlobalScope;

// The icon is left out: Firefox reports an error if a navigation cuts its request short here.
const FILES = ["/", "/app.js", "/app.css"];

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open("cas").then((cache) => cache.addAll(FILES)));
});

self.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (event.request.method === "GET" && FILES.includes(pathname)) {
    event.respondWith(freshOrKept(pathname));
  }
});

async function freshOrKept(path: string): Promise<Response> {
  const cache = await caches.open("cas");
  const fresh = await fetch(path).catch(() => Response.error());
  if (!fresh.ok) return (await cache.match(path)) ?? fresh;
  // A copy that cannot be kept must not fail the page.
  await cache.put(path, fresh.clone()).catch(() => undefined);
  return fresh;
}

export {};
