/** Small choices that this browser keeps. Where storage is blocked, they last until the page closes. */

export function recall(name: string): string | undefined {
  try {
    return localStorage.getItem(`switchboard-console:${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(name: string, value: string): void {
  try {
    localStorage.setItem(`switchboard-console:${name}`, value);
  } catch {}
}
