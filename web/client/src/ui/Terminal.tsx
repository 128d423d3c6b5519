import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import css from "@xterm/xterm/css/xterm.css?inline";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { joined } from "../chat/draft.ts";
import type { Session } from "../chat/session.ts";
import { text, useText } from "../config.ts";
import { apiUrl } from "../server/http.ts";
import { Button } from "./controls.tsx";
import { styleSheet } from "./Isolated.tsx";

/** A program that has printed nothing for this long is taken to be waiting for input. */
const QUIET_MS = 500;

/** xterm writes `<style>` elements, which a strict content security policy ignores. Their rules are adopted instead. */
function adoptStyles(box: HTMLElement): () => void {
  const root = box.getRootNode() as ShadowRoot;
  const sheet = styleSheet(css);
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
  const copy = (): void =>
    sheet.replaceSync(css + [...box.querySelectorAll("style")].map((style) => style.textContent).join(""));
  const observer = new MutationObserver(copy);
  for (const style of box.querySelectorAll("style")) observer.observe(style, { childList: true });
  copy();
  return () => {
    observer.disconnect();
    root.adoptedStyleSheets = root.adoptedStyleSheets.filter((other) => other !== sheet);
  };
}

/** Runs `program` in `box` until the result is called. Binary frames carry the bytes, and text frames the size. */
function run(box: HTMLElement, program: string, session: Session, onEnd: (reason: string) => void): () => void {
  const fontFamily = getComputedStyle(box).fontFamily;
  const terminal = new Xterm({
    fontFamily,
    fontSize: 12.5,
    minimumContrastRatio: 4.5,
    theme: { background: "#141414" },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(box);
  terminal.textarea?.setAttribute("aria-label", text("terminal"));
  const dropStyles = adoptStyles(box);
  fit.fit();
  terminal.focus();

  const query = new URLSearchParams({ program, cols: `${terminal.cols}`, rows: `${terminal.rows}` });
  const socket = new WebSocket(new URL(apiUrl(`/terminal?${query}`), location.href).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const send = (data: string | Uint8Array<ArrayBuffer>): void => {
    if (socket.readyState === WebSocket.OPEN) socket.send(data);
  };
  const sendSize = (): void => send(JSON.stringify({ cols: terminal.cols, rows: terminal.rows }));
  terminal.onData((data) => send(new TextEncoder().encode(data)));
  terminal.onResize(sendSize);
  socket.onopen = sendSize;
  socket.onclose = ({ reason, wasClean }) => onEnd(reason || text(wasClean ? "terminalClosed" : "unreachable"));

  let ready = false;
  let quiet: ReturnType<typeof setTimeout> | undefined;
  const typeRequest = (): void => {
    const { code } = session.view.get();
    if (!code || socket.readyState !== WebSocket.OPEN) return;
    session.view.patch({ code: undefined });
    // Control characters would act as keys, and so would a line break where pasting is not marked as such.
    const request = joined(code.message, code.context).replace(/[^\P{Cc}\n]/gu, " ");
    terminal.paste(terminal.modes.bracketedPasteMode ? request : request.replace(/\n+/g, " "));
    // A program that has just started may be asking a question of its own, which Enter would answer.
    if (code.submit && ready) terminal.input("\r");
    terminal.focus();
  };
  socket.onmessage = ({ data }) => {
    terminal.write(new Uint8Array(data));
    if (ready) return;
    clearTimeout(quiet);
    quiet = setTimeout(() => {
      typeRequest();
      ready = true;
      box.dataset.ready = "";
    }, QUIET_MS);
  };
  const unsubscribe = session.view.subscribe(() => ready && typeRequest());
  const observer = new ResizeObserver(() => box.clientWidth && fit.fit());
  observer.observe(box);

  return () => {
    clearTimeout(quiet);
    unsubscribe();
    observer.disconnect();
    socket.onclose = null;
    socket.close();
    terminal.dispose();
    dropStyles();
  };
}

export default function Terminal({ programs, session }: { programs: string[]; session: Session }): ReactNode {
  const t = useText();
  const box = useRef<HTMLDivElement>(null);
  const [launch, setLaunch] = useState({ program: programs[0] ?? "" });
  const [ended, setEnded] = useState<string>();
  useEffect(() => {
    setEnded(undefined);
    return box.current ? run(box.current, launch.program, session, setEnded) : undefined;
  }, [launch, session]);
  return (
    <>
      <div className="header">
        <select
          className="button"
          aria-label={t("program")}
          value={launch.program}
          onChange={({ target }) => setLaunch({ program: target.value })}
        >
          {programs.map((program) => (
            <option key={program}>{program}</option>
          ))}
        </select>
        <small className="grow muted" role="status">
          {ended}
        </small>
        {ended && <Button onClick={() => setLaunch({ ...launch })}>{t("restart")}</Button>}
      </div>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: Escape is the program's, and must not close the sidebar */}
      <div className="console" dir="ltr" onKeyDown={(event) => event.stopPropagation()}>
        <div ref={box} />
      </div>
    </>
  );
}
