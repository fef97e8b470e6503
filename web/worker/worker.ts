// Keeps a copy of the page's own files, so that the app opens while the backend is out of reach.

declare const self: ServiceWorkerGlobalScope;

const FILES = ["/", "/app.js", "/app.css", "/icon.svg"];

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
  await cache.put(path, fresh.clone());
  return fresh;
}

export {};
