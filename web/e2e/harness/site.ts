import { readFile } from "node:fs/promises";
import { request as forward, type IncomingMessage, type ServerResponse } from "node:http";
import { connect } from "node:net";
import { extname, join } from "node:path";
import { type Listening, listen } from "./listen.ts";

const TYPES: Record<string, string> = { ".js": "text/javascript", ".css": "text/css" };

function proxy(server: string, request: IncomingMessage, response: ServerResponse): void {
  const { method, headers, url } = request;
  const upstream = forward(server + url, { method, headers }, (answer) => {
    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    answer.on("error", () => response.destroy()).pipe(response);
  });
  upstream.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
  response.on("close", () => upstream.destroy());
  request.pipe(upstream);
}

/** Serves a built app under a strict content security policy, with the server's routes proxied as a dev server would. */
export async function startSite(folder: string, server: () => string): Promise<Listening> {
  const site = await listen(async (request, response) => {
    const { pathname } = new URL(request.url ?? "/", site.url);
    if (pathname.includes("/_agent-native/")) return proxy(server(), request, response);
    const type = TYPES[extname(pathname)];
    const policy = `default-src 'self'; img-src 'self' data: blob:; connect-src 'self' ${server()}`;
    response.writeHead(200, { "content-type": type ?? "text/html", "content-security-policy": policy });
    response.end(await readFile(join(folder, type ? pathname : "index.html")));
  });
  site.server.on("upgrade", ({ url, headers }, socket) => {
    const upstream = connect(Number(new URL(server()).port), "127.0.0.1");
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    upstream.on("error", () => socket.destroy()).pipe(socket);
    socket.on("error", () => upstream.destroy()).pipe(upstream);
  });
  return site;
}
