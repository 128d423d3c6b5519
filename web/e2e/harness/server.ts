import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
export const OWNER = { email: "owner@example.test", password: "correct horse battery" };
export const SETUP_TOKEN = "setup-token-for-tests";

export const binary = (name: string): string =>
  join(process.env.CARGO_TARGET_DIR ?? join(REPOSITORY, "target"), "debug", name);

export interface ServerOptions {
  /** A binary in `target/debug`. Default: `notes`. */
  program?: string;
  /** What follows `serve`. */
  args?: string[];
  env?: Record<string, string | undefined>;
}

/** The real server, on a data folder of its own. */
export class Server {
  url = "";
  readonly folder = mkdtempSync(join(tmpdir(), "switchboard-e2e-"));
  #process?: ChildProcess;

  constructor(private readonly options: ServerOptions = {}) {}

  /** Starts it, or starts it again on the same port and data. */
  async start(env: ServerOptions["env"] = {}): Promise<void> {
    const { program = "notes", args = [] } = this.options;
    const PORT = this.url ? new URL(this.url).port : "0";
    const settings = { PATH: process.env.PATH, DATA_DIR: join(this.folder, "data"), PORT, SETUP_TOKEN };
    const child = spawn(binary(program), ["serve", ...args], {
      cwd: this.folder,
      env: { ...settings, ...this.options.env, ...env },
    });
    this.#process = child;
    this.url = await new Promise((resolve, reject) => {
      let log = "";
      const read = (chunk: Buffer): void => {
        log += chunk;
        const url = /listening on (http:\/\/127\.0\.0\.1:\d+)\s/i.exec(log)?.[1];
        if (url) resolve(url);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("error", (error) =>
        reject(new Error(`Run \`cargo build --workspace --bins --examples\` first: ${error.message}`)),
      );
      child.on("close", () => reject(new Error(`The server exited:\n${log}`)));
    });
  }

  /** `kill -9`. */
  async kill(): Promise<void> {
    const child = this.#process;
    if (child?.exitCode === null && child.kill("SIGKILL")) await once(child, "exit");
    this.#process = undefined;
  }

  async close(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Creates an account, by default the owner's, and returns a client that is signed in to it. */
  async register(email = OWNER.email, token = SETUP_TOKEN): Promise<Client> {
    const response = await new Client(this, {}).post("/auth/register", { email, password: OWNER.password, token });
    return new Client(this, { cookie: response.headers.getSetCookie()[0]?.split(";")[0] ?? "" });
  }
}

/** Calls the server from the test itself. */
export class Client {
  constructor(
    private readonly server: Server,
    readonly headers: Record<string, string>,
  ) {}

  async #send(path: string, init: RequestInit): Promise<Response> {
    const headers = { "content-type": "application/json", ...this.headers };
    const response = await fetch(`${this.server.url}/_agent-native${path}`, { ...init, headers });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response;
  }

  post(path: string, body: unknown): Promise<Response> {
    return this.#send(path, { method: "POST", body: JSON.stringify(body) });
  }

  async get<T>(path: string): Promise<T> {
    return (await this.#send(path, {})).json();
  }

  async action<T>(name: string, input: unknown = {}): Promise<T> {
    return (await this.post(`/actions/${name}`, input)).json();
  }

  /** Sends a message, and waits for the end of its answer. */
  async chat(message: string, threadId?: string): Promise<void> {
    await (await this.post("/agent-chat", { message, threadId })).text();
  }

  /** Invites someone, and returns their client. */
  async invite(email: string, role = "member"): Promise<Client> {
    const { token } = await this.action<{ token: string }>("invite-user", { email, role });
    return this.server.register(email, token);
  }
}
