import { type ReactNode, useState } from "react";
import { useText } from "../config.ts";
import { connection } from "../server/connection.ts";
import { AgentError } from "../server/http.ts";
import type { ResourceFile, Scope } from "../server/wire.ts";
import { useSelected } from "../store.ts";
import { Button, IconButton, takeFocus } from "../ui/controls.tsx";
import { Icon } from "../ui/Icon.tsx";
import { ChangePreview } from "./ChangePreview.tsx";
import { deleteFile, readFile, saveFile } from "./files.ts";

export function Problem({ error }: { error?: Error }): ReactNode {
  if (!error) return null;
  const isWaiting = error instanceof AgentError && error.pending;
  return (
    <div className={isWaiting ? "muted" : "notice"} role="alert">
      {!isWaiting && <Icon name="alert" />}
      {error.message}
    </div>
  );
}

/** Edits one file, or with version 0 a new one. A failed save keeps the text. */
export function FileEditor({ opened, onClose }: { opened: ResourceFile; onClose: () => void }): ReactNode {
  const t = useText();
  const isAdmin = useSelected(connection, ({ server }) => server?.isAdmin);
  const [saved, setSaved] = useState(opened);
  const [file, setFile] = useState(opened);
  const [state, setState] = useState<{ busy?: boolean; error?: Error; theirs?: string; asks?: "delete" | "discard" }>(
    {},
  );
  const isNew = saved.version === 0;
  const isChanged = file.content !== saved.content || file.path !== saved.path;
  const isLocked = file.scope === "workspace" && !isAdmin;

  const adopt = (stored: ResourceFile): void => {
    setSaved(stored);
    setFile((now) => ({ ...stored, content: now.content }));
  };
  const attempt = async (work: () => Promise<void>): Promise<void> => {
    setState({ busy: true });
    try {
      await work();
      setState({});
    } catch (error) {
      // After a conflict the other edit is shown, and saving again replaces it knowingly.
      const isConflict = error instanceof AgentError && error.status === 409;
      const theirs = isConflict ? await readFile(file.path, file.scope).catch(() => undefined) : undefined;
      if (theirs) adopt(theirs);
      setState({ error: theirs ? new Error(t("changedMeanwhile")) : (error as Error), theirs: theirs?.content });
    }
  };

  return (
    <form
      className="pane editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!state.busy) void attempt(() => saveFile(file).then(adopt));
      }}
    >
      <div className="toolbar">
        <IconButton
          icon="chevron"
          className="back"
          label={t("back")}
          onClick={() => (isChanged ? setState({ asks: "discard" }) : onClose())}
        />
        {isNew ? (
          <>
            <div className="field grow">
              <input
                ref={takeFocus}
                required
                aria-label={t("path")}
                placeholder="context/notes.md"
                value={file.path}
                onChange={({ target }) => setFile({ ...file, path: target.value })}
              />
            </div>
            <select
              aria-label={t("scope")}
              className="button"
              onChange={({ target }) => setFile({ ...file, scope: target.value as Scope })}
            >
              <option value="personal">{t("personalFiles")}</option>
              <option value="shared">{t("sharedFiles")}</option>
            </select>
          </>
        ) : (
          <>
            <b className="grow clip">{file.path}</b>
            <span className="badge">{t(`${file.scope}Files`)}</span>
          </>
        )}
      </div>
      <textarea
        ref={opened.version ? takeFocus : undefined}
        className="frame"
        aria-label={t("fileText")}
        spellCheck={false}
        readOnly={isLocked}
        value={file.content}
        onChange={({ target }) => setFile({ ...file, content: target.value })}
      />
      <Problem error={state.error} />
      {state.theirs !== undefined && <ChangePreview before={state.theirs} after={file.content} />}
      <div className="toolbar">
        {state.asks ? (
          <>
            <span className="grow">{t(state.asks === "delete" ? "confirmDeleteFile" : "confirmDiscard")}</span>
            <Button onClick={() => setState({})}>{t("cancel")}</Button>
            <Button
              className="danger"
              onClick={() => (state.asks === "delete" ? attempt(() => deleteFile(saved).then(onClose)) : onClose())}
            >
              {t(state.asks)}
            </Button>
          </>
        ) : isLocked ? (
          <span className="muted">{t("adminEdits")}</span>
        ) : (
          <>
            {!isNew && <IconButton icon="trash" label={t("delete")} onClick={() => setState({ asks: "delete" })} />}
            <small className="muted grow" role="status">
              {!isNew && !isChanged && t("savedVersion", { version: saved.version })}
            </small>
            <Button type="submit" className="primary" disabled={!isChanged}>
              {t("save")}
            </Button>
          </>
        )}
      </div>
    </form>
  );
}
