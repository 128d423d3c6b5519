import { useEffect, useRef, useState } from "react";
import type { Conversation } from "../chat/conversation.ts";
import { text } from "../config.ts";
import { connection } from "../server/connection.ts";
import { request } from "../server/http.ts";
import { useSelected } from "../store.ts";

const MAX_RECORDING_MS = 10 * 60_000;

interface Recognition {
  continuous: boolean;
  lang: string;
  onresult: (event: { resultIndex: number; results: SpeechRecognitionResultList }) => void;
  onerror: (event: { error: string }) => void;
  onend: () => void;
  start(): void;
  stop(): void;
}

function browserRecognition(): (new () => Recognition) | undefined {
  const scope = window as {
    SpeechRecognition?: new () => Recognition;
    webkitSpeechRecognition?: new () => Recognition;
  };
  return scope.SpeechRecognition ?? scope.webkitSpeechRecognition;
}

/** Listens until `stop` aborts, and hands over what was said. */
type Listener = (stop: AbortSignal, heard: (words: string) => void) => Promise<void>;

const throughServer: Listener = async (stop, heard) => {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error(text("microphone"));
  });
  const recorder = new MediaRecorder(microphone);
  const audio = await new Promise<Blob | undefined>((resolve) => {
    if (stop.aborted) return resolve(undefined);
    recorder.ondataavailable = ({ data }) => resolve(data);
    AbortSignal.any([stop, AbortSignal.timeout(MAX_RECORDING_MS)]).onabort = () => recorder.stop();
    recorder.start();
  });
  for (const track of microphone.getTracks()) track.stop();
  if (audio?.size) heard((await (await request("/transcribe-voice", { body: audio })).json()).text);
};

const inBrowser: Listener = (stop, heard) =>
  new Promise((resolve, reject) => {
    const Recognizer = browserRecognition();
    if (!Recognizer) return resolve();
    const recognition = new Recognizer();
    recognition.continuous = true;
    recognition.lang = navigator.language;
    recognition.onresult = ({ results, resultIndex }) => {
      for (const result of [...results].slice(resultIndex)) heard(result[0]?.transcript ?? "");
    };
    recognition.onerror = ({ error }) =>
      reject(
        new Error(
          /not-allowed|audio-capture/.test(error) ? text("microphone") : text("recognition", { reason: error }),
        ),
      );
    recognition.onend = resolve;
    stop.onabort = () => recognition.stop();
    recognition.start();
  });

/** Voice input into the draft: by the server's transcription if it has one, else by the browser's own. */
export function useDictation(
  conversation: Conversation,
): { state: "idle" | "listening" | "transcribing"; toggle(): void } | undefined {
  const [state, setState] = useState<"idle" | "listening" | "transcribing">("idle");
  const listening = useRef<AbortController>(undefined);
  const hasServer = useSelected(connection, ({ server }) => server?.transcription) && navigator.mediaDevices;
  useEffect(() => () => listening.current?.abort(), []);
  if (!hasServer && !browserRecognition()) return undefined;

  const { draft } = conversation;
  const heard = (words: string): void =>
    draft.patch({ text: `${draft.get().text.replace(/(\S)$/, "$1 ")}${words.trim()}` });
  const toggle = async (): Promise<void> => {
    if (state === "listening") {
      setState("transcribing");
      listening.current?.abort();
    } else if (state === "idle") {
      const stop = new AbortController();
      listening.current = stop;
      setState("listening");
      await conversation.attempt(() => (hasServer ? throughServer : inBrowser)(stop.signal, heard));
      setState("idle");
    }
  };
  return { state, toggle };
}
