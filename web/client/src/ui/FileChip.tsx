import { type ReactNode, useEffect, useState } from "react";
import type { ChatFile } from "../chat/draft.ts";
import { config, useText } from "../config.ts";
import { apiUrl, request } from "../server/http.ts";
import { IconButton } from "./controls.tsx";
import { Icon, type IconName } from "./Icon.tsx";

/** The address of an attached image. An `<img>` cannot send a token, so with one the image is fetched first. */
function useImageUrl({ id, url, mediaType }: ChatFile): string | undefined {
  const path = `/agent-chat/attachments/${id}`;
  const isImage = mediaType.startsWith("image/");
  const mustFetch = isImage && !url && !!config.get().getToken;
  const [fetched, setFetched] = useState<string>();
  useEffect(() => {
    if (!mustFetch) return;
    const made = request(path).then(async (response) => URL.createObjectURL(await response.blob()));
    made.then(setFetched, () => {});
    return () => void made.then(URL.revokeObjectURL, () => {});
  }, [mustFetch, path]);
  if (!isImage) return undefined;
  return mustFetch ? fetched : (url ?? apiUrl(path));
}

interface ChipProps {
  icon: IconName;
  name: string;
  /** What the remove button calls it. Default: `name`. */
  kind?: string;
  image?: string;
  onRemove?: () => void;
}

export function Chip({ icon, name, kind = name, image, onRemove }: ChipProps): ReactNode {
  const t = useText();
  return (
    <span className={image ? "chip thumbnail" : "chip"} title={name}>
      {image ? <img src={image} alt={name} loading="lazy" /> : <Icon name={icon} />}
      {!image && <bdi className="clip">{name}</bdi>}
      {onRemove && <IconButton icon="close" label={t("remove", { name: kind })} onClick={onRemove} />}
    </span>
  );
}

export function FileChip({ file, onRemove }: { file: ChatFile; onRemove?: () => void }): ReactNode {
  return <Chip icon="file" name={file.name} image={useImageUrl(file)} onRemove={onRemove} />;
}
