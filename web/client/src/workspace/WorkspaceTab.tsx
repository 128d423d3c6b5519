import { type ReactNode, useEffect, useState } from "react";
import { useText } from "../config.ts";
import { onNotice } from "../server/connection.ts";
import type { ListedResource, ResourceFile, Scope } from "../server/wire.ts";
import { Button } from "../ui/controls.tsx";
import { Icon } from "../ui/Icon.tsx";
import { FileEditor, Problem } from "./FileEditor.tsx";
import { listFiles, readFile } from "./files.ts";
import { withStyles } from "./sheet.ts";

const SCOPES: Scope[] = ["personal", "shared", "workspace"];

/** The files that this app's agent has for this person, as a tree, and an editor for one. */
export default function WorkspaceTab(): ReactNode {
  const t = useText();
  const [files, setFiles] = useState<ListedResource[]>();
  const [open, setOpen] = useState<ResourceFile>();
  const [problem, setProblem] = useState<Error>();

  useEffect(() => {
    if (open) return onNotice(({ type }) => type === "reset" && setOpen(undefined));
    let latest = 0;
    const load = async (): Promise<void> => {
      const mine = ++latest;
      const listed = await listFiles().catch((error: Error) => error);
      if (mine !== latest) return;
      setProblem(listed instanceof Error ? listed : undefined);
      if (!(listed instanceof Error)) setFiles(listed);
    };
    void load();
    return onNotice(({ type }) => {
      if (type === "reset") setFiles(undefined);
      if (type === "ready" || type === "changed") void load();
    });
  }, [open]);

  const show = ({ path, scope }: ListedResource): void => void readFile(path, scope).then(setOpen, setProblem);
  return (
    <div ref={withStyles} className="pane workspace">
      {open ? (
        <FileEditor opened={open} onClose={() => setOpen(undefined)} />
      ) : (
        <>
          <div className="toolbar">
            <span className="muted grow">{t("workspaceAbout")}</span>
            <Button onClick={() => setOpen({ path: "", scope: "personal", version: 0, content: "" })}>
              <Icon name="plus" />
              {t("newFile")}
            </Button>
          </div>
          <Problem error={problem} />
          <div className="tree">
            {files &&
              SCOPES.map((scope) => (
                <section key={scope} aria-label={t(`${scope}Files`)}>
                  <div className="label">{t(`${scope}Files`)}</div>
                  <Folder files={files.filter((file) => file.scope === scope)} onOpen={show} />
                </section>
              ))}
          </div>
        </>
      )}
    </div>
  );
}

interface FolderProps {
  files: ListedResource[];
  depth?: number;
  onOpen: (file: ListedResource) => void;
}

function Folder({ files, depth = 0, onOpen }: FolderProps): ReactNode {
  const t = useText();
  const nameOf = (file: ListedResource): string | undefined => file.path.split("/")[depth];
  const inside = files.filter((file) => file.path.split("/").length > depth + 1);
  if (!files.length) return <p className="muted entry">{t("noFiles")}</p>;
  return (
    <>
      {[...new Set(inside.map(nameOf))].map((name) => (
        <details key={name} open>
          <summary className="entry">
            <Icon name="chevron" />
            {name}
          </summary>
          <Folder files={inside.filter((file) => nameOf(file) === name)} depth={depth + 1} onOpen={onOpen} />
        </details>
      ))}
      {files
        .filter((file) => file.path.split("/").length === depth + 1)
        .map((file) => (
          <button key={file.path} type="button" className="entry" title={file.summary} onClick={() => onOpen(file)}>
            <Icon name="file" />
            <span className="grow clip">{nameOf(file)}</span>
            {!file.applies && <span className="badge">{t("overridden")}</span>}
          </button>
        ))}
    </>
  );
}
